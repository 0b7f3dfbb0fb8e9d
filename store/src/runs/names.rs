//! Reads and extends each project's stored list of test names.
//!
//! Names are never deleted. They are cached only while most are in use, so that past names take no memory. A project
//! with more reads what it needs from the database each time.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::encoding::{NameBlock, TestKey, TestNames};
use crate::error::{Result, damaged};
use crate::sql::{Pool, Reader, sql};

/// A project's names are cached up to this many, or up to twice the most that were needed at once.
const MIN_CACHED_NAMES: usize = 100_000;
const NAMES_PER_BLOCK: usize = 5000;
const BLOCKS_AT_ONCE: usize = 32;

#[derive(Clone)]
pub struct NameStore {
    pool: Pool,
    by_project: Arc<parking_lot::Mutex<HashMap<String, Arc<Mutex<Cached>>>>>,
}

#[derive(Default)]
struct Cached {
    /// Every name up to some number. Another server may have stored more.
    names: Arc<TestNames>,
    most_needed: usize,
    /// The project has at least this many names.
    stored: usize,
}

impl NameStore {
    pub fn new(pool: Pool) -> Self {
        Self { pool, by_project: Arc::default() }
    }

    async fn cached(&self, project: &str) -> OwnedMutexGuard<Cached> {
        let cached = self.by_project.lock().entry(project.to_owned()).or_default().clone();
        cached.lock_owned().await
    }

    /// Notes that this many names were needed at once.
    pub async fn make_room(&self, project: &str, needed: usize) {
        let mut cached = self.cached(project).await;
        cached.most_needed = cached.most_needed.max(needed);
    }

    /// Every name, or `None` if there are too many to cache.
    pub async fn all(&self, project: &str) -> Result<Option<Arc<TestNames>>> {
        let Cached { names, most_needed, stored } = &mut *self.cached(project).await;
        let room = MIN_CACHED_NAMES.max(2 * *most_needed);
        while *stored <= room {
            let blocks = self.pool.read().await?.name_blocks(project, names.count() as i64 + 1).await?;
            decode_all(&blocks, names.count() as i64 + 1, |number, key| {
                *stored = number as usize;
                if *stored <= room {
                    Arc::make_mut(names).push(number, key);
                } else if names.count() > 0 {
                    *names = Arc::default();
                }
            })
            .inspect_err(|_| *names = Arc::default())?;
            if blocks.len() < BLOCKS_AT_ONCE && *stored <= room {
                return Ok(Some(names.clone()));
            }
        }
        Ok(None)
    }

    /// The names of these numbers, and perhaps of others.
    pub async fn get(&self, project: &str, mut numbers: Vec<Range<i64>>) -> Result<Arc<TestNames>> {
        numbers.sort_by_key(|range| range.start);
        numbers.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        self.make_room(project, numbers.iter().map(|range| (range.end - range.start) as usize).sum()).await;
        match self.all(project).await? {
            Some(all) => Ok(all),
            None => self.read(project, &numbers).await.map(Arc::new),
        }
    }

    /// Decodes only the blocks that hold `numbers`, which must be sorted and apart.
    async fn read(&self, project: &str, numbers: &[Range<i64>]) -> Result<TestNames> {
        let wanted_from =
            |from: i64| Some(numbers.get(numbers.partition_point(|range| range.end <= from))?.start.max(from));
        let mut names = TestNames::default();
        let mut next = 1;
        while let Some(wanted) = wanted_from(next) {
            let blocks = self.pool.read().await?.name_blocks_around(project, wanted).await?;
            let ends = blocks.iter().skip(1).map(|block| block.first).chain([i64::MAX]);
            for (block, end) in blocks.iter().zip(ends) {
                if wanted_from(block.first.max(next)).is_some_and(|wanted| wanted < end) {
                    next = block.decode(|number, key| {
                        if number >= wanted && wanted_from(number) == Some(number) {
                            names.push(number, key);
                        }
                    })?;
                }
            }
            if next <= wanted {
                break;
            }
        }
        Ok(names)
    }

    /// Visits every name, in order.
    pub async fn for_each(&self, project: &str, mut each: impl FnMut(i64, TestKey<'_>)) -> Result<()> {
        match self.all(project).await? {
            Some(all) => all.iter().for_each(|(number, key)| each(number, key)),
            None => _ = scan(&mut self.pool.read().await?, project, 1, each).await?,
        }
        Ok(())
    }

    /// Returns the project's number for each of `tests`, none of which is among its first `known`. New names are
    /// committed in a transaction of their own.
    pub async fn intern(&self, project: &str, tests: TestNames, known: usize) -> Result<Vec<i64>> {
        let mut numbers = vec![0; tests.count()];
        let mut next = known as i64 + 1;
        let note = |numbers: &mut [i64], number, key: TestKey<'_>| {
            if let Some(place) = tests.number(key).and_then(|own| tests.place(own)) {
                numbers[place] = number;
            }
        };
        if known == 0 {
            // This can be a long read, so it holds up no writer.
            let mut db = self.pool.read().await?;
            next = scan(&mut db, project, next, |number, key| note(&mut numbers, number, key)).await?;
        }
        if !numbers.contains(&0) {
            return Ok(numbers);
        }
        let mut db = self.pool.write().await?;
        db.lock(&format!("tests {project}")).await?;
        next = scan(&mut db, project, next, |number, key| note(&mut numbers, number, key)).await?;
        let mut blocks = Vec::new();
        {
            let mut new = tests.iter().zip(&mut numbers).filter(|(_, number)| **number == 0).peekable();
            while new.peek().is_some() {
                let first = next;
                let keys = new.by_ref().take(NAMES_PER_BLOCK).map(|((_, key), number)| {
                    *number = next;
                    next += 1;
                    key
                });
                blocks.push(NameBlock::encode(first, keys));
            }
        }
        for NameBlock { first, zstd } in blocks {
            let text = "INSERT INTO test_names (project, first, zstd) VALUES ($1, $2, $3)";
            db.execute(sql!(text, project, first, zstd)).await?;
        }
        db.commit().await?;
        Ok(numbers)
    }
}

impl Reader {
    async fn name_blocks(&mut self, project: &str, from: i64) -> Result<Vec<NameBlock>> {
        let text = "SELECT first, zstd FROM test_names WHERE project = $1 AND first >= $2 ORDER BY first LIMIT $3";
        self.all(sql!(text, project, from, BLOCKS_AT_ONCE)).await
    }

    /// The block that holds a number, and some after it.
    async fn name_blocks_around(&mut self, project: &str, number: i64) -> Result<Vec<NameBlock>> {
        let text = "SELECT first, zstd FROM test_names WHERE project = $1
            AND first >= (SELECT MAX(first) FROM test_names WHERE project = $1 AND first <= $2) ORDER BY first LIMIT $3";
        self.all(sql!(text, project, number, BLOCKS_AT_ONCE)).await
    }
}

/// Visits the stored names from `next`, with which a block must begin. Returns the number after the last.
async fn scan(db: &mut Reader, project: &str, mut next: i64, mut each: impl FnMut(i64, TestKey<'_>)) -> Result<i64> {
    loop {
        let blocks = db.name_blocks(project, next).await?;
        next = decode_all(&blocks, next, &mut each)?;
        if blocks.len() < BLOCKS_AT_ONCE {
            return Ok(next);
        }
    }
}

fn decode_all(blocks: &[NameBlock], mut next: i64, mut each: impl FnMut(i64, TestKey<'_>)) -> Result<i64> {
    for block in blocks {
        if block.first != next {
            return Err(damaged("a block of test names is missing"));
        }
        next = block.decode(&mut each)?;
    }
    Ok(next)
}
