//! The async runtime, the log and the signals of the commands that need them.

use std::io::IsTerminal;

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

/// A project's background loops can each occupy a thread for a while, and requests need one too.
const MIN_THREADS: usize = 4;

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).max(MIN_THREADS);
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build()?;
    let result = runtime.block_on(async {
        // If SIGCHLD is ignored, the kernel discards every child's exit status, so install a handler.
        let _handler = is_ignored(SignalKind::child()).then(|| signal(SignalKind::child())).transpose()?;
        work.await
    });
    // Do not wait for blocking work, such as the scan of a long history. It has nothing to save.
    runtime.shutdown_background();
    result
}

/// The `--log-format` flag.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// Logs to stderr at `level`, unless `PORTBOT_LOG` says otherwise.
pub fn init_logging(level: &str, format: LogFormat) {
    let usual = |_| format!("{level},sqlx=error,object_store=warn").into();
    let filter = EnvFilter::try_from_env("PORTBOT_LOG").unwrap_or_else(usual);
    let log = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    // A full disk under the log must not bring the process down.
    let log = log.log_internal_errors(false);
    match format {
        LogFormat::Text => {
            log.with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).init();
        }
        LogFormat::Json => log.json().flatten_event(true).with_span_list(false).init(),
    }
}

/// Whether the process was started with this signal ignored, and has no handler for it yet.
fn is_ignored(kind: SignalKind) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (kind.as_raw_value() - 1) & 1 == 1)
}

/// Ctrl-C, SIGTERM, and SIGHUP unless the process runs under `nohup`.
pub fn shutdown_signals() -> impl Iterator<Item = SignalKind> {
    let hangup = Some(SignalKind::hangup()).filter(|kind| !is_ignored(*kind));
    [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup)
}

/// A token that any of [`shutdown_signals`] cancels. Call it inside the runtime.
pub fn shutdown_token() -> Result<CancellationToken> {
    token_for(shutdown_signals())
}

pub fn token_for(kinds: impl IntoIterator<Item = SignalKind>) -> Result<CancellationToken> {
    let token = CancellationToken::new();
    for kind in kinds {
        let mut signal = signal(kind)?;
        let token = token.clone();
        tokio::spawn(async move {
            signal.recv().await;
            token.cancel();
        });
    }
    Ok(token)
}
