//! Test reports that a team's own CI sends.

use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::config::ReportFormat;

/// The most that the reports of one upload may hold together.
pub const MAX_UPLOAD_BYTES: usize = 64 << 20;
pub const MAX_UPLOAD_REPORTS: usize = 20_000;
pub const MAX_UPLOAD_PARTS: u32 = 1000;

/// The run that uploaded reports go into. Uploads with the same commit, target and attempt add up to one run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct UploadPlace {
    /// A hash or a position.
    pub commit: String,
    pub target: String,
    /// Distinguishes a new run of the same commit from more parts of the old one. Use the CI's build number.
    pub attempt: Option<String>,
    /// `2/5` for the second of five uploads. The run is incomplete until all of them have come.
    pub part: Option<String>,
    /// The versions of the compiler and the emulator.
    pub fingerprint: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Upload {
    #[serde(flatten)]
    pub place: UploadPlace,
    #[serde(default)]
    pub reports: Vec<UploadedReport>,
    /// Why the commit did not build, if it did not.
    pub build_error: Option<String>,
}

/// What a report is about, and how to read it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ReportLabel {
    /// Its file's name, for messages.
    pub name: Option<String>,
    /// `tests` unless set.
    pub suite: Option<String>,
    /// For the results whose variant the report does not name.
    pub variant: Option<String>,
    /// Unless set, that of the configured suite of the same name, or else detected.
    pub format: Option<ReportFormat>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct UploadedReport {
    #[serde(flatten)]
    pub label: ReportLabel,
    /// The file, in base64.
    pub content: String,
}
