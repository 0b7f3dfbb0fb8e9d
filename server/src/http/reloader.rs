//! Lets a handler ask for a reload, which the layer above carries out.

use portbot_model::api::Reloaded;
use tokio::sync::{mpsc, oneshot};

use crate::base::{Error, Result};

type Reply = oneshot::Sender<Result<Reloaded>>;

pub type ReloadRequests = mpsc::Receiver<Reply>;

#[derive(Clone)]
pub struct Reloader(mpsc::Sender<Reply>);

impl Reloader {
    pub fn new() -> (Self, ReloadRequests) {
        let (sender, receiver) = mpsc::channel(8);
        (Self(sender), receiver)
    }

    pub async fn reload(&self) -> Result<Reloaded> {
        let (reply, answer) = oneshot::channel();
        let _ = self.0.send(reply).await;
        answer.await.unwrap_or_else(|_| Err(Error::unavailable("the server is stopping")))
    }
}
