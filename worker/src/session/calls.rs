//! Repeats the calls on one lease for as long as that is of use.

use std::fs::File;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use bytes::Bytes;
use portbot_client::Client;
use portbot_model::api::{ARTIFACT_CHUNK_BYTES, ArtifactChunk};

use super::retry::retry;

/// How many times to repeat a call that a server which is up answers with a 500.
const INTERNAL_ERRORS: u32 = 6;
/// The job waits for each artifact, and can do without it.
const ARTIFACT_FAILURES: u32 = 4;

#[derive(Clone, Copy)]
pub struct Calls<'a> {
    pub client: &'a Client,
    pub lease: i64,
}

impl Calls<'_> {
    /// Once the server has failed to store one, `outage` says why, and no more are sent.
    pub async fn send_artifact(
        &self,
        name: &str,
        file: &File,
        size: u64,
        outage: &OnceLock<String>,
    ) -> Result<(), String> {
        if let Some(why) = outage.get() {
            return Err(why.clone());
        }
        let executable = file.metadata().is_ok_and(|file| file.permissions().mode() & 0o100 != 0);
        // An empty file has one chunk too.
        for offset in (0..size.max(1)).step_by(ARTIFACT_CHUNK_BYTES) {
            let mut bytes = vec![0; (size - offset).min(ARTIFACT_CHUNK_BYTES as u64) as usize];
            file.read_exact_at(&mut bytes, offset).map_err(|error| error.to_string())?;
            let bytes = Bytes::from(bytes);
            let chunk = ArtifactChunk { name: name.to_owned(), size, executable, offset };
            let send = || self.client.append_artifact(self.lease, &chunk, bytes.clone());
            if let Err(error) = self.deliver("send an artifact", ARTIFACT_FAILURES, send).await {
                if error.is_transient() {
                    _ = outage.set(error.to_string());
                }
                return Err(error.to_string());
            }
        }
        Ok(())
    }

    /// Retries a call for as long as the server is down. If heartbeats succeed and only this call fails, it gives up
    /// after at most `repeats`.
    pub async fn deliver<T, Call>(&self, what: &str, repeats: u32, call: impl Fn() -> Call) -> portbot_client::Result<T>
    where
        Call: Future<Output = portbot_client::Result<T>>,
    {
        let internal_errors = AtomicU32::new(0);
        let other_failures = AtomicU32::new(0);
        let attempt = || async {
            let error = match call().await {
                Err(error) if error.is_transient() => error,
                answer => return Ok(answer),
            };
            let (count, limit) = match &error {
                portbot_client::Error::Refused { status, .. } if status.as_u16() == 500 => {
                    (&internal_errors, INTERNAL_ERRORS.min(repeats))
                }
                _ => (&other_failures, repeats),
            };
            let is_up = self.client.heartbeat(self.lease).await.is_ok();
            let should_give_up = is_up && count.fetch_add(1, Ordering::Relaxed) >= limit;
            // Only the outer error is retried.
            if should_give_up { Ok(Err(error)) } else { Err(error) }
        };
        retry(what, attempt).await?
    }
}
