//! Reads objects on a second thread, a little before a scan needs them. Unpacking them is half of its time.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};

use git2::Oid;
use portbot_model::Sha;

use super::{CommitDetails, Repo};
use crate::error::Result;
use crate::layout::Layout;

/// How many landings the reader may be ahead. Fewer than this are not worth a thread.
const LEAD: usize = 64;
const MAX_BLOB_BYTES: usize = 1 << 20;

pub(super) type Objects = Vec<(Oid, Arc<[u8]>)>;

/// What was read for one landing.
#[derive(Default)]
pub(super) struct Batch {
    /// The landing's place among those being visited.
    place: usize,
    pub commit: Option<CommitDetails>,
    pub objects: Objects,
    pub sizes: HashMap<Oid, usize>,
}

impl Repo {
    /// Calls `visit` on each landing in turn. It never waits for the reader, which changes no result.
    pub(crate) fn visit_landings(
        &self,
        landings: &[Sha],
        layout: &Layout,
        mut visit: impl FnMut(Sha) -> Result<()>,
    ) -> Result<()> {
        if landings.len() < LEAD {
            return landings.iter().copied().try_for_each(visit);
        }
        let (path, reached) = (self.git.path(), &AtomicUsize::new(0));
        std::thread::scope(|scope| {
            let (batches, received) = sync_channel::<Batch>(LEAD);
            scope.spawn(move || read_ahead(path, landings, layout, reached, &batches));
            let mut early = None;
            landings.iter().enumerate().try_for_each(move |(place, &landing)| {
                reached.store(place, Ordering::Relaxed);
                early = early.take().into_iter().chain(received.try_iter()).find(|batch| batch.place >= place);
                if let Some(mut batch) = early.take_if(|batch| batch.place == place) {
                    let mut cache = self.cache.borrow_mut();
                    for (id, bytes) in batch.objects.drain(..) {
                        if cache.get(id).is_none() {
                            cache.insert(id, bytes);
                        }
                    }
                    self.given.replace(batch);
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
    reached: &AtomicUsize,
    batches: &SyncSender<Batch>,
) -> Option<()> {
    let repo = Repo::open(path).ok()?;
    let (mut place, mut before) = (0, None);
    loop {
        let scan = reached.load(Ordering::Relaxed);
        if place <= scan {
            (place, before) = (scan + LEAD / 8, None);
        }
        repo.recording.replace(Some(Vec::new()));
        let commit = repo.commit(*landings.get(place)?).ok()?;
        let differences = |before| repo.compare(&[before], commit.tree, &|folder| layout.reaches(folder)).files;
        let files = before
            .map_or_else(Vec::new, differences)
            .into_iter()
            .filter(|file| !layout.owner_ids(&file.path).is_empty());
        let blobs: Vec<Oid> = files.flat_map(|file| [file.old[0], file.new]).flatten().collect();
        // A scan reads most files of a narrow change, and mostly just the sizes in a wide one.
        let mut room = if blobs.len() * 4 <= place - scan { MAX_BLOB_BYTES } else { 0 };
        let mut size = |id| match room {
            0 => repo.size(id),
            _ => repo.object(id).map(|blob| blob.len()).inspect(|size| room = room.saturating_sub(*size)),
        };
        let sizes = blobs.into_iter().filter_map(|id| Some((id, size(id)?))).collect();
        before = Some(commit.tree);
        batches.send(Batch { place, commit: Some(commit), objects: repo.recording.take()?, sizes }).ok()?;
        place += 1;
    }
}
