//! From run folders to the page.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use swingup_report::{Error, Group, Page, Run, find_groups};
use tempfile::tempdir;

fn config(algorithm: &str, env: &str, seed: u64, gamma: f64) -> String {
    format!("algorithm = {algorithm:?}\nseed = {seed}\nenv.name = {env:?}\nagent.gamma = {gamma:?}")
}

fn line(time: f64, metric: &str, value: f64) -> Value {
    json!({ "step": time, "episodes": time, "seconds": time, metric: value })
}

/// Writes a run, which has finished if it has a score.
fn write_run(folder: &Path, config: &str, lines: &[Value], score: Option<f64>) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("config.toml"), config).unwrap();
    let lines: String = lines.iter().map(|line| format!("{line}\n")).collect();
    fs::write(folder.join("metrics.jsonl"), lines).unwrap();
    if let Some(score) = score {
        let summary = json!({ "steps": 250_000, "train_seconds": 12.5, "score": score });
        fs::write(folder.join("summary.json"), summary.to_string()).unwrap();
    }
}

fn html(root: &Path) -> String {
    Page { groups: find_groups(&[root.into()]).unwrap(), ..Page::default() }.html().unwrap()
}

/// The text of a page, with a bar between the contents of its elements.
fn text(html: &str) -> String {
    let pieces = html.split('<').filter_map(|tag| Some(tag.split_once('>')?.1.trim()));
    pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join("|")
}

#[test]
fn runs_are_grouped_by_all_but_their_seed() {
    let root = tempdir().unwrap();
    for (folder, algorithm, seed, gamma) in [
        ("a/10", "a2c", 10, 0.9),
        ("b", "a2c", 1, 0.5),
        ("c/d/2", "a2c", 2, 0.9),
        ("e", "ppo", 1, 0.9),
    ] {
        write_run(&root.path().join(folder), &config(algorithm, "maze", seed, gamma), &[], None);
    }
    fs::write(root.path().join("config.toml"), "of another tool").unwrap();

    let groups = find_groups(&[root.path().into(), root.path().join("a/../b")]).unwrap();
    let seeds = |group: &Group| group.runs.iter().filter_map(Run::seed).collect::<Vec<_>>();
    let found: Vec<_> = groups.iter().map(|group| (group.name.as_str(), seeds(group))).collect();
    let expected = [
        ("a2c on maze, agent.gamma=0.9", vec![2, 10]),
        ("a2c on maze, agent.gamma=0.5", vec![1]),
        ("ppo on maze", vec![1]),
    ];
    assert_eq!(found, expected);
}

#[test]
fn a_seed_that_diverged_counts_as_the_worst() {
    let root = tempdir().unwrap();
    for seed in 1..=4 {
        let (steady, wild) =
            (root.path().join(format!("s{seed}")), root.path().join(format!("w{seed}")));
        write_run(&steady, &config("a2c", "maze", seed, 0.9), &[], Some(1.0));
        write_run(&wild, &config("ppo", "maze", seed, 0.9), &[], (seed == 1).then_some(9.0));
        if seed > 1 {
            fs::write(wild.join("diverged.txt"), "").unwrap();
        }
    }
    let text = text(&html(root.path()));
    assert!(text.contains("ppo on maze|−∞|−∞|") && text.contains("4|diverged"), "{text}");
    assert!(text.contains("a2c on maze|–|75%"), "{text}");
}

#[test]
fn a_seed_counts_once_however_often_it_ran() {
    let root = tempdir().unwrap();
    for (folder, seed, score) in
        [("a", 1, None), ("b", 1, Some(7.0)), ("c", 1, Some(7.0)), ("d", 2, Some(1.0))]
    {
        write_run(&root.path().join(folder), &config("a2c", "maze", seed, 0.9), &[], score);
    }
    let text = text(&html(root.path()));
    assert!(text.contains("a2c on maze|4|4|") && text.contains("7|(one of 3 runs"), "{text}");
}

#[test]
fn groups_that_differ_in_many_settings_are_named_by_their_folders() {
    let root = tempdir().unwrap();
    for (folder, width) in [("tuned/seed-1", 1), ("plain", 2), ("other", 3)] {
        let many = ["a", "b", "c", "d"].map(|key| format!("\nagent.{key} = {width}")).concat();
        write_run(&root.path().join(folder), &(config("a2c", "maze", 1, 0.9) + &many), &[], None);
    }
    let names = find_groups(&[root.path().into()]).unwrap().into_iter().map(|group| group.name);
    let name = |folder| format!("a2c on maze, as in {}", root.path().join(folder).display());
    assert_eq!(Vec::from_iter(names), ["other", "plain", "tuned"].map(name));
}

#[test]
fn errors_name_their_place() {
    let root = tempdir().unwrap();
    assert!(matches!(find_groups(&[root.path().into()]), Err(Error::NoRuns(_))));
    let message = find_groups(&[root.path().join("misspelt")]).unwrap_err().to_string();
    assert!(message.contains("misspelt: "), "{message}");

    for file in ["config.toml", "metrics.jsonl", "summary.json"] {
        write_run(root.path(), "seed = 1", &[], Some(1.0));
        fs::write(root.path().join(file), "{ damaged\n").unwrap();
        let message = Run::open(root.path()).unwrap_err().to_string();
        assert!(message.contains(file), "{message}");
    }
}

#[test]
fn the_tables_give_scores_odds_and_differences() {
    let root = tempdir().unwrap();
    let runs = [("a2c", Some(1.0)), ("a2c", Some(3.0)), ("a2c", None), ("ppo", Some(3.0))];
    for (seed, (algorithm, score)) in (1..).zip(runs) {
        let config = config(algorithm, "maze", seed, 0.9);
        write_run(&root.path().join(seed.to_string()), &config, &[], score);
    }
    write_run(&root.path().join("other"), &config("ppo", "lake", 1, 0.9), &[], Some(9.0));

    let text = text(&html(root.path()));
    for expected in [
        "|a2c on maze|2|2|1 to 3|250k|12.5|1|1|2|3|3|unfinished|",
        "|ppo on maze|–|75%|a2c on maze|25%|–|",
        "|algorithm|a2c|ppo|What all runs share|agent.gamma|0.9|",
        "|lake|Final scores|",
    ] {
        assert!(text.contains(expected), "no {expected} in {text}");
    }
}

#[test]
fn measures_are_medians_over_the_seeds_that_have_them() {
    let root = tempdir().unwrap();
    for (seed, touches) in (1..).zip([Some(1.0), Some(2.0), Some(9.0), None]) {
        let folder = root.path().join(seed.to_string());
        write_run(&folder, &config("maddpg", "tag", seed, 0.9), &[], None);
        let summary = json!({ "steps": 1, "train_seconds": 1, "measures": { "touches": touches } });
        fs::write(folder.join("summary.json"), summary.to_string()).unwrap();
    }
    assert!(text(&html(root.path())).contains("|Group|touches|maddpg on tag|2|"));
}

#[test]
fn each_metric_has_its_plot() {
    let root = tempdir().unwrap();
    let metrics = ["return", "eval_return", "eval_value", "eval_discounted_return", "entropy"];
    let lines = [1.0, 2.0].map(|time| metrics.map(|metric| line(time, metric, time))).concat();
    write_run(root.path(), "seed = 1", &lines, None);
    let html = html(root.path());
    let captions = html.split("<figcaption>").skip(1).filter_map(|rest| rest.split('<').next());
    let (training, greedy) = (["Training return"; 3], ["Greedy return"; 3]);
    let rest = ["Predicted (dashed) and real (solid)", "entropy"];
    assert_eq!(captions.collect::<Vec<_>>(), [&training[..], &greedy, &rest].concat());
}

#[test]
fn names_stay_text() {
    let (root, name) = (tempdir().unwrap(), "</svg><blink a=\"b\">&");
    for seed in [1, 2] {
        let config = format!("{}\n{name:?} = {seed}", config(name, name, seed, 0.9));
        write_run(&root.path().join(seed.to_string()), &config, &[line(1.0, name, 1.0)], Some(1.0));
    }
    let groups = find_groups(&[root.path().into()]).unwrap();
    let html = Page { title: name.into(), notes: vec![name.into()], groups }.html().unwrap();
    assert!(!html.contains("<blink") && html.contains("&lt;/svg&gt;&lt;blink"));
}

#[test]
fn only_a_clear_lead_over_enough_seeds_is_marked() {
    for (seeds, lead, cell, is_marked) in [
        (5, 9.0, "100%|100 to 100", true),
        (4, 9.0, "100%|100 to 100", false),
        (5, 1.5, "76%|", false),
    ] {
        let root = tempdir().unwrap();
        for (seed, (name, lead)) in
            (0..seeds).flat_map(|seed| [(seed, ("a2c", 0.0)), (seed, ("ppo", lead))])
        {
            let folder = root.path().join(format!("{name}{seed}"));
            write_run(&folder, &config(name, "maze", seed, 0.9), &[], Some(seed as f64 + lead));
        }
        let html = html(root.path());
        assert!(text(&html).contains(cell), "{}", text(&html));
        assert_eq!(html.contains("class=\"likely\""), is_marked, "{seeds} seeds, {lead} apart");
    }
}

#[test]
fn the_odds_of_a_pair_add_up_to_a_hundred() {
    let root = tempdir().unwrap();
    let runs = [("a2c", 1.0), ("a2c", 2.0), ("ppo", 2.0), ("ppo", 3.0)];
    for (seed, (algorithm, score)) in (1..).zip(runs) {
        let config = config(algorithm, "maze", seed, 0.9);
        write_run(&root.path().join(seed.to_string()), &config, &[], Some(score));
    }
    // They are 87.5% and 12.5%, which would both round up.
    let text = text(&html(root.path()));
    assert!(text.contains("|ppo on maze|–|87%|50 to 100|a2c on maze|13%|0 to 50|–|"), "{text}");
}

#[test]
fn curves_come_as_files_whose_names_stay_text() {
    let root = tempdir().unwrap();
    for (seed, value) in [(1, -4.0), (2, 1.0), (3, 2.5)] {
        let (config, lines) = (config("a2c", "1-2", seed, 0.9), [line(8.0, "return", value)]);
        write_run(&root.path().join(seed.to_string()), &config, &lines, None);
    }
    let mut groups = find_groups(&[root.path().into()]).unwrap();
    groups[0].name = "=1+1,\"<b>\"\u{1}".into();
    let files = Page { groups, ..Page::default() }.curves().unwrap();
    let file = |name: &str| files.iter().find(|file| file.0 == name).unwrap().1.clone();

    let expected = "environment,group,metric,against,x,runs,low,median,high\n\
                    '1-2,\"'=1+1,\"\"<b>\"\"\u{1}\",return,steps,8.0,3,-4.0,1.0,2.5\n";
    assert!(file("curves.csv").unwrap().starts_with(expected), "{:?}", file("curves.csv"));
    let svg = file("return-seconds.svg").unwrap();
    assert!(svg.contains(">=1+1,&quot;&lt;b&gt;&quot; <") && svg.contains("#0072B2"), "{svg}");
    assert_eq!(file("eval_return-steps.svg"), None);
}

#[test]
fn awkward_numbers_are_drawn() {
    let (max, root) = (f64::MAX, tempdir().unwrap());
    let series: [&[f64]; 9] = [
        &[0.0],
        &[0.0, 0.0],
        &[-200.0, -200.0],
        &[1e16, 1e16 + 2.0],
        &[1.0, 1.0011],
        &[5e-324, 1e-310],
        &[1e-299, 2e-299],
        &[-max, max, -max],
        &[max, max, max],
    ];
    for (times, values) in series.iter().flat_map(|times| series.map(|values| (times, values))) {
        for seed in [1, 2] {
            let points = times.iter().zip(values.iter().cycle().skip(seed));
            let lines =
                points.flat_map(|(&x, &y)| [line(x, "return", y), line(x, "eval_value", y)]);
            let folder = root.path().join(seed.to_string());
            write_run(&folder, "", &lines.collect::<Vec<_>>(), Some(values[0]));
        }
        let html = html(root.path());
        let drawings: Vec<_> = html.split("<svg").skip(1).collect();
        assert_eq!(drawings.len(), 4, "{times:?} {values:?}");
        assert!(drawings.iter().all(|svg| svg.contains("#0072B2")), "{times:?} {values:?}");
        assert!(!html.contains("NaN") && !html.contains("inf"), "{times:?} {values:?}");
    }
}

#[test]
fn a_page_of_nothing_says_so() {
    let groups = vec![Group { name: "empty".into(), runs: Vec::new() }];
    assert!(Page { groups, ..Page::default() }.html().unwrap().contains("no runs"));
}

#[test]
fn many_long_runs_make_a_small_page() {
    let root = tempdir().unwrap();
    let lines: Vec<_> = (0..500).map(f64::from).map(|x| line(x, "return", x.sin())).collect();
    for seed in 0..100 {
        let config = config("a2c", "maze", seed, seed as f64);
        write_run(&root.path().join(seed.to_string()), &config, &lines, Some(seed as f64));
    }
    let bytes = html(root.path()).len();
    assert!(bytes < 200_000, "{bytes}");
}
