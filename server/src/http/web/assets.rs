//! The stylesheet, the script and the icon, served from the binary.

use std::sync::LazyLock;

use axum::Router;
use axum::http::header;
use axum::routing::get;
use sha2::{Digest, Sha256};

use crate::http::services::Services;

const STYLE: &str =
    concat!(include_str!("../../../templates/assets/base.css"), include_str!("../../../templates/assets/pages.css"));
const SCRIPT: &str = include_str!("../../../templates/assets/portbot.js");
const ICON: &str = include_str!("../../../templates/assets/icon.svg");

/// Part of each asset's address, so that browsers can keep them until the binary changes.
pub static VERSION: LazyLock<String> =
    LazyLock::new(|| hex::encode(&Sha256::digest([STYLE, SCRIPT, ICON].concat())[..6]));

pub fn routes() -> Router<Services> {
    let asset = |content_type: &'static str, body: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, content_type), (header::CACHE_CONTROL, "max-age=31536000")], body))
    };
    Router::new()
        .route("/assets/portbot.css", asset("text/css; charset=utf-8", STYLE))
        .route("/assets/portbot.js", asset("text/javascript; charset=utf-8", SCRIPT))
        .route("/assets/icon.svg", asset("image/svg+xml", ICON))
}
