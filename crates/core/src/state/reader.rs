//! Finding an archive's blocks by name, also where an earlier version named them differently.

use std::collections::{BTreeMap, VecDeque};
use std::io::{Read, Seek, SeekFrom};
use std::ops::{Bound, Range};

use crate::{Error, Result};

/// One way in which today's blocks differ from those that an earlier version wrote.
///
/// A pattern matches whole words anywhere in a block's dotted name: `scaler.low` matches
/// `learner.scaler.low` and `learner.scaler.low.len`, but not `learner.scaler.lowest`.
#[derive(Clone, Copy, Debug)]
pub enum BlockChange {
    /// The earlier version lacks these blocks, so their values stay as they were built.
    Added(&'static str),
    /// These blocks had another name.
    Renamed {
        /// The earlier pattern.
        from: &'static str,
        /// Today's.
        to: &'static str,
    },
}

pub(super) trait Source: Read + Seek {}
impl<T: Read + Seek> Source for T {}

/// Reads each block straight into its place, so that a replay buffer is never held twice.
pub(super) struct BlockReader<'a> {
    source: Box<dyn Source>,
    position: u64,
    bytes: Range<u64>,
    /// Where the numbers of the unread blocks of each name are, in the order of writing.
    unread: BTreeMap<String, VecDeque<Range<u64>>>,
    changes: &'a [BlockChange],
}

impl<'a> BlockReader<'a> {
    /// Indexes the blocks in these `bytes` of `source`.
    pub fn new(
        mut source: Box<dyn Source>,
        bytes: Range<u64>,
        changes: &'a [BlockChange],
    ) -> Result<Self> {
        let position = source.seek(SeekFrom::Start(bytes.start))?;
        let mut reader = Self { source, position, bytes, unread: BTreeMap::new(), changes };
        let mut next = position;
        while next < reader.bytes.end {
            let name_bytes = reader.bytes_after_length(next)?;
            let mut name = vec![0; (name_bytes.end - name_bytes.start) as usize];
            reader.read_at(name_bytes.start, &mut name)?;
            let name = String::from_utf8(name).map_err(|_| malformed())?;
            let numbers = reader.bytes_after_length(name_bytes.end)?;
            next = numbers.end;
            reader.unread.entry(name).or_default().push_back(numbers);
        }
        Ok(reader)
    }

    /// The bytes of all blocks.
    pub fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// Fills `numbers` from the next block with this `name` or an earlier one. It must be just as long.
    pub fn read(&mut self, name: &str, numbers: &mut [u8]) -> Result<()> {
        let start_of_next = |name: String| Some((self.unread.get(&name)?.front()?.start, name));
        let first = stored_names(name, self.changes).filter_map(start_of_next).min();
        match first.and_then(|(_, name)| self.unread.get_mut(&name)?.pop_front()) {
            Some(block) if block.end - block.start == numbers.len() as u64 => {
                self.read_at(block.start, numbers)
            }
            Some(_) => Err(misfit(name)),
            None if self.changes.iter().any(|change| change.adds(name)) => Ok(()),
            None => Err(Error::Format(format!("it lacks `{name}`, which these settings need"))),
        }
    }

    /// Whether there is an unread block at or below `name`.
    pub fn holds(&self, name: &str) -> bool {
        stored_names(name, self.changes).any(|name| {
            let later = self.unread.range::<str, _>((Bound::Included(&*name), Bound::Unbounded));
            let mut rests =
                later.map_while(|(other, blocks)| Some((other.strip_prefix(&name)?, blocks)));
            rests.any(|(rest, blocks)| {
                (rest.is_empty() || rest.starts_with('.')) && !blocks.is_empty()
            })
        })
    }

    pub fn refuse_leftovers(&self) -> Result<()> {
        match self.unread.iter().find(|(_, blocks)| !blocks.is_empty()) {
            Some((name, _)) => Err(Error::Format(format!(
                "it holds more state than these settings have, such as `{name}`"
            ))),
            None => Ok(()),
        }
    }

    /// Reads the length at `position`, and gives the place of that many bytes after it.
    fn bytes_after_length(&mut self, position: u64) -> Result<Range<u64>> {
        let mut length = [0; size_of::<u64>()];
        let start = position + length.len() as u64;
        let room = self.bytes.end.checked_sub(start).ok_or_else(malformed)?;
        self.read_at(position, &mut length)?;
        let length = u64::from_le_bytes(length);
        if length <= room { Ok(start..start + length) } else { Err(malformed()) }
    }

    fn read_at(&mut self, position: u64, bytes: &mut [u8]) -> Result<()> {
        // Unlike an absolute seek, a short relative one keeps a `BufReader`'s buffer.
        (*self.source).seek_relative(position as i64 - self.position as i64)?;
        self.source.read_exact(bytes)?;
        self.position = position + bytes.len() as u64;
        Ok(())
    }
}

impl BlockChange {
    fn adds(self, name: &str) -> bool {
        matches!(self, Self::Added(pattern) if find(pattern, name).is_some())
    }

    fn earlier_name(self, name: &str) -> Option<String> {
        let Self::Renamed { from, to } = self else { return None };
        let start = find(to, name)?;
        Some([&name[..start], from, &name[start + to.len()..]].concat())
    }
}

/// `name`, and then the earlier names that its block may be stored under.
fn stored_names(name: &str, changes: &[BlockChange]) -> impl Iterator<Item = String> {
    let earlier = changes.iter().filter_map(move |change| change.earlier_name(name));
    std::iter::once(name.to_owned()).chain(earlier)
}

/// Where the words of `pattern` start in the dotted `name`.
fn find(pattern: &str, name: &str) -> Option<usize> {
    format!(".{name}.").find(&format!(".{pattern}."))
}

pub(super) fn misfit(name: &str) -> Error {
    Error::Format(format!("the saved `{name}` does not fit these settings"))
}

fn malformed() -> Error {
    Error::Format("its blocks are malformed".into())
}
