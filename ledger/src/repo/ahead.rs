//! Reads objects on a second thread, a little before a scan needs them. Unpacking them is half of its time.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};

use git2::Oid;
use portbot_model::Sha;

use super::Repo;
use crate::error::Result;
use crate::layout::Layout;

/// How many landings the reader may be ahead. Fewer than this are not worth a thread.
const LEAD: usize = 32;
const MAX_BATCH_BYTES: usize = 2 << 20;

pub(super) type Batch = Vec<(Oid, Arc<[u8]>)>;

impl Repo {
    /// Calls `visit` on each landing in turn. Reading ahead only fills the cache, so it changes no result.
    pub(crate) fn visit_landings(
        &self,
        landings: &[Sha],
        layout: &Layout,
        mut visit: impl FnMut(Sha) -> Result<()>,
    ) -> Result<()> {
        if landings.len() < LEAD {
            return landings.iter().copied().try_for_each(visit);
        }
        let (path, lead) = (self.git.path(), &AtomicUsize::new(0));
        std::thread::scope(|scope| {
            let (batches, received) = sync_channel(LEAD);
            scope.spawn(move || read_ahead(path, landings, layout, lead, &batches));
            landings.iter().try_for_each(move |&landing| {
                if let Ok(batch) = received.recv() {
                    lead.fetch_sub(1, Ordering::Relaxed);
                    let mut cache = self.cache.borrow_mut();
                    for (id, bytes) in batch {
                        if cache.get(id).is_none() {
                            cache.insert(id, bytes);
                        }
                    }
                }
                visit(landing)
            })
        })
    }
}

/// It gives up at the first thing that it cannot read, and the scan goes on alone.
fn read_ahead(
    path: &Path,
    landings: &[Sha],
    layout: &Layout,
    lead: &AtomicUsize,
    batches: &SyncSender<Batch>,
) -> Option<()> {
    let repo = Repo::open(path).ok()?;
    let mut before = None;
    for &landing in landings {
        repo.batch.replace(Some(Batch::new()));
        let tree = repo.commit(landing).ok()?.tree;
        let mut files = before
            .map_or_else(Vec::new, |before| repo.compare(&[before], tree, &|folder| layout.reaches(folder)).files);
        files.retain(|file| !layout.owner_ids(&file.path).is_empty());
        // A scan reads most files of a narrow change and few of a wide one, so those wait for spare time.
        if files.len() <= 2 * lead.load(Ordering::Relaxed) {
            let mut bytes = 0;
            for id in files.iter().flat_map(|file| [file.old[0], file.new]).flatten() {
                if bytes < MAX_BATCH_BYTES {
                    bytes += repo.object(id).map_or(0, |blob| blob.len());
                }
            }
        }
        lead.fetch_add(1, Ordering::Relaxed);
        batches.send(repo.batch.take()?).ok()?;
        before = Some(tree);
    }
    Some(())
}
