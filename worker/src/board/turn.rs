//! A worker's slots take turns at a board, since tests that share one would time out.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use portbot_model::config::Remote;
use tokio_util::sync::CancellationToken;

use super::folder::address;
use crate::error::{JobError, Result};
use crate::log::Log;

type HostAndPort = (String, Option<u16>);

static TAKEN: Mutex<Vec<HostAndPort>> = Mutex::new(Vec::new());
static FREED: Condvar = Condvar::new();

pub struct Turn(HostAndPort);

impl Turn {
    pub fn wait(remote: &Remote, log: &Log, abort: &CancellationToken) -> Result<Self> {
        let board = address(remote).map(|address| (address.host, address.port))?;
        let mut taken = TAKEN.lock();
        if taken.contains(&board) {
            log.note("waiting for the board, which another job has");
        }
        while taken.contains(&board) {
            if abort.is_cancelled() {
                return Err(JobError::Aborted);
            }
            FREED.wait_for(&mut taken, Duration::from_millis(100));
        }
        taken.push(board.clone());
        Ok(Self(board))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        TAKEN.lock().retain(|board| *board != self.0);
        FREED.notify_all();
    }
}
