use maud::{DOCTYPE, PreEscaped, html};

use crate::figures::figures;
use crate::gallery::gallery;
use crate::{Group, Result, tables};

/// A report on some groups of runs.
#[derive(Clone, Debug, Default)]
pub struct Page {
    /// The heading.
    pub title: String,
    /// Paragraphs of plain text to put on top, such as a claim and the verdict on it.
    pub notes: Vec<String>,
    /// What is compared. Groups with no runs are left out.
    pub groups: Vec<Group>,
}

impl Page {
    /// The report as one HTML document, with no scripts and no links to other files.
    ///
    /// Scores in different environments cannot be compared, so each environment has a part of its
    /// own. The same runs always give the same text.
    pub fn html(&self) -> Result<String> {
        let parts = self.parts();
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (self.title) }
                    style { (PreEscaped(include_str!("page.css"))) }
                }
                body { main {
                    h1 { (self.title) }
                    @if !self.notes.is_empty() {
                        div.notes { @for note in &self.notes { p { (note) } } }
                    }
                    @if parts.is_empty() { p.hint { "There are no runs to show." } }
                    @for groups in &parts {
                        @if parts.len() > 1 { h2 { (groups[0].env()) } }
                        (tables::scores(groups))
                        (tables::measures(groups))
                        (tables::improvements(groups))
                        (gallery(groups))
                        (figures(groups)?)
                        (tables::settings(groups))
                    }
                } }
            }
        };
        Ok(page.into_string())
    }

    /// The groups of each environment.
    pub(crate) fn parts(&self) -> Vec<Vec<&Group>> {
        let mut parts: Vec<Vec<&Group>> = Vec::new();
        for group in self.groups.iter().filter(|group| !group.runs.is_empty()) {
            match parts.iter_mut().find(|part| part[0].env() == group.env()) {
                Some(part) => part.push(group),
                None => parts.push(vec![group]),
            }
        }
        parts
    }
}
