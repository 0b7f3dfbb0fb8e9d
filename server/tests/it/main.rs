//! The real server on real databases and repositories, with scripted workers.

#[macro_use]
mod harness;
mod repository;

mod access;
mod backup;
mod disabled;
mod drafts;
mod hooks;
mod leases;
mod regressions;
mod store;
mod sync;
mod tasks;
mod uploads;
mod web_html;
mod web_pages;
mod web_safety;
mod web_visitor;
