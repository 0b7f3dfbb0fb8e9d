//! One commit, with every port's state and every target's result.

use crate::http::web::links::is_web;
use crate::http::web::prelude::*;

const MAX_FILES_SHOWN: usize = 300;

#[derive(Template)]
#[template(path = "commit.html")]
struct CommitPage<'a> {
    visit: &'a Visit,
    links: Links,
    detail: &'a CommitDetail,
    /// The message after its title.
    body: &'a str,
    files: &'a [String],
    /// Upstream's own pages about it.
    elsewhere: Vec<(&'static str, &'a str)>,
    /// The ports that it could still be filed for.
    unfiled: Vec<&'a String>,
    has_steps: bool,
}

impl CommitPage<'_> {
    fn found_by(&self, evidence: &BackportEvidence) -> &'static str {
        match evidence {
            BackportEvidence::CherryPickLine => "its cherry-pick line",
            BackportEvidence::ChangeId => "its Change-Id",
            BackportEvidence::Authorship => "its author, date and title",
            BackportEvidence::Patch => "its patch",
            BackportEvidence::BugId => "its bug id",
        }
    }
}

pub async fn page(
    visit: Visit,
    State(services): State<Services>,
    PathProject(project): PathProject,
    Path((_, rev)): Path<(String, String)>,
) -> Result<Response> {
    let detail = services.commit(&project, &rev).await?;
    let has_task =
        |port| detail.tasks.iter().any(|task| task.kind == TaskKind::Port && task.port.as_ref() == Some(port));
    let elsewhere = [("Review", &detail.review_url), ("Browse the code", &detail.url)].into_iter();
    let content = CommitPage {
        visit: &visit,
        links: Links::new(&project),
        detail: &detail,
        body: detail.message.trim_start().split_once('\n').map_or("", |(_, body)| body.trim_matches(['\r', '\n'])),
        files: &detail.files[..detail.files.len().min(MAX_FILES_SHOWN)],
        elsewhere: elsewhere
            .filter_map(|(label, url)| Some((label, url.as_deref().filter(|url| is_web(url))?)))
            .collect(),
        unfiled: project.config.ports.keys().filter(|port| !has_task(port)).collect(),
        has_steps: project.config.has_steps(),
    };
    visit.page(
        Some(&project),
        Section::Console,
        &format!("{} {}", content.links.label(&detail.commit), detail.commit.title),
        &content,
    )
}
