//! A TCP proxy on loopback that balances connections over its backends, and can be cut or lose replies.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use super::rng::Rng;

/// The addresses of the processes that are up.
pub type Backends = Arc<Mutex<Vec<SocketAddr>>>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Line {
    Healthy,
    /// Nothing passes and nothing is refused. What was sent arrives late, once the line is sound again.
    Cut,
    /// Requests arrive, but the connection breaks in place of one reply in so many.
    Losing(usize),
}

pub struct Proxy {
    pub address: SocketAddr,
    state: Arc<State>,
}

struct State {
    backends: Backends,
    /// The line, and whether it is isolated whatever that says.
    line: watch::Sender<(Line, bool)>,
    rng: Mutex<Rng>,
    disrupted: AtomicU32,
}

impl Proxy {
    /// It runs until the test's runtime ends.
    pub async fn start(backends: &Backends, rng: Rng) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let line = watch::Sender::new((Line::Healthy, false));
        let disrupted = AtomicU32::new(0);
        let state = Arc::new(State { backends: backends.clone(), line, rng: Mutex::new(rng), disrupted });
        let proxy = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        tokio::spawn(async move {
            loop {
                let (client, _) = listener.accept().await.unwrap();
                tokio::spawn(state.clone().relay(client));
            }
        });
        proxy
    }

    pub fn set(&self, line: Line) {
        self.state.line.send_modify(|(own, _)| *own = line);
    }

    /// A cut that [`Self::set`] does not mend, since two faults may overlap.
    pub fn isolate(&self, is_isolated: bool) {
        self.state.line.send_modify(|(_, own)| *own = is_isolated);
    }

    /// How many messages it has held up or lost so far.
    pub fn disrupted(&self) -> u32 {
        self.state.disrupted.load(Ordering::Relaxed)
    }
}

fn in_effect(&(line, is_isolated): &(Line, bool)) -> Line {
    if is_isolated { Line::Cut } else { line }
}

impl State {
    fn roll(&self, sides: usize) -> usize {
        self.rng.lock().unwrap().below(sides)
    }

    async fn relay(self: Arc<Self>, client: TcpStream) -> Option<()> {
        let backends = self.backends.lock().unwrap().clone();
        let server = TcpStream::connect(backends.get(self.roll(backends.len().max(1)))?).await.ok()?;
        client.set_nodelay(true).and(server.set_nodelay(true)).ok()?;
        let (from_client, to_client) = client.into_split();
        let (from_server, to_server) = server.into_split();
        tokio::select! {
            ended = self.carry(from_client, to_server, false) => ended,
            ended = self.carry(from_server, to_client, true) => ended,
        }
    }

    /// Returns when the connection is to be closed.
    async fn carry(&self, mut from: OwnedReadHalf, mut to: OwnedWriteHalf, is_reply: bool) -> Option<()> {
        let mut buffer = vec![0; 1 << 16];
        let mut line = self.line.subscribe();
        loop {
            let length = from.read(&mut buffer).await.unwrap_or(0);
            let now = in_effect(&line.borrow());
            match now {
                // Not even a closing gets across.
                Line::Cut => {
                    self.disrupted.fetch_add(1, Ordering::Relaxed);
                    line.wait_for(|line| in_effect(line) != Line::Cut).await.ok()?;
                }
                Line::Losing(one_in) if is_reply && length > 0 && self.roll(one_in) == 0 => {
                    self.disrupted.fetch_add(1, Ordering::Relaxed);
                    return None;
                }
                _ => {}
            }
            if length == 0 {
                return None;
            }
            to.write_all(&buffer[..length]).await.ok()?;
        }
    }
}
