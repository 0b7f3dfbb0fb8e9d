//! The real server on real databases and repositories, with scripted workers.

mod harness;
mod own_ci;
mod s3_server;

mod access;
mod artifacts;
mod backup;
mod branches;
mod cancellation;
mod data_folder;
mod disabled;
mod drafts;
mod endings;
mod fleet;
mod hooks;
mod leases;
mod limits;
mod logs;
mod merges;
mod operating;
mod parity;
mod preemption;
mod progress;
mod regressions;
mod rewrites;
mod shards;
mod shared_tasks;
mod split_jobs;
mod stored_ledger;
mod sync;
mod tasks;
mod tips;
mod uploads;
mod web;
mod webhooks;
