//! The dashboard, as a browser without a script sees it.

mod html;
mod visitor;

mod branches;
mod pages;
mod safety;
mod snapshots;
