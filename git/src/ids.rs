//! The ids of git objects. A commit's id is a [`Sha`].

use git2::Oid;
use portbot_model::Sha;

/// Identifies the content of a folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TreeId(pub(crate) Oid);

/// Identifies the content of a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlobId(pub(crate) Oid);

pub(crate) fn oid(sha: Sha) -> Oid {
    Oid::from_bytes(&sha.0).expect("a Sha has the length of an object id")
}

pub(crate) fn sha(id: Oid) -> Sha {
    Sha(id.as_bytes().try_into().expect("only SHA-1 repositories open"))
}
