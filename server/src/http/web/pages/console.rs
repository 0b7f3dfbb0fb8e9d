//! Commits by targets, with each port's state beside them.

use std::collections::BTreeSet;

use crate::http::services::ProjectServices;
use crate::http::web::badge::Badge;
use crate::http::web::links::with_query;
use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "parts/matrix.html")]
pub struct Matrix {
    links: Links,
    targets: Vec<String>,
    ports: Vec<String>,
    rows: Vec<ConsoleRow>,
}

impl askama::filters::HtmlSafe for Matrix {}

/// One port's tasks for one landing.
struct PortCell {
    badge: Badge,
    href: String,
}

impl Matrix {
    /// `fork` is the port whose own branch the rows are from.
    pub fn new(project: &ProjectServices, fork: Option<&str>, rows: Vec<ConsoleRow>) -> Self {
        let has_result = |name: &str| rows.iter().flat_map(|row| &row.cells).any(|cell| cell.target == name);
        let targets = (project.targets.iter())
            .filter(|(name, target)| project.config.has_steps() && target.fork.as_deref() == fork || has_result(name));
        let ports: BTreeSet<_> = rows.iter().flat_map(|row| &row.ports).map(|mark| mark.port.clone()).collect();
        let targets = targets.map(|(name, _)| name.clone()).collect();
        Self { links: Links::new(project), targets, ports: ports.into_iter().collect(), rows }
    }

    fn result<'a>(&self, row: &'a ConsoleRow, target: &str) -> Option<&'a Cell> {
        row.cells.iter().find(|cell| cell.target == target)
    }

    /// A merge can bring several tasks. The one furthest from done speaks for them.
    fn port_cell(&self, row: &ConsoleRow, port: &str) -> Option<PortCell> {
        let marks = || row.ports.iter().filter(|mark| mark.port == port);
        let first = marks().min_by_key(|mark| mark.state)?;
        let badge = match first.state {
            TaskState::Open => first.state.badge().saying("owed"),
            TaskState::Done => first.state.badge().saying("ported"),
            state => state.badge(),
        };
        Some(match marks().filter(|mark| mark.state == first.state).count() {
            1 => PortCell { badge, href: format!("/tasks/{}", first.task) },
            many => {
                let label = format!("{many} {}", badge.label);
                PortCell { badge: badge.saying(label), href: self.links.commit(&row.commit) }
            }
        })
    }
}

#[derive(Template)]
#[template(path = "console.html")]
struct Console<'a> {
    visit: &'a Visit,
    matrix: Matrix,
    /// The ports that live on a branch of their own.
    forks: Vec<&'a str>,
    newest: Option<String>,
    newer: Option<String>,
    older: Option<String>,
}

pub async fn page(
    visit: Visit,
    PathProject(project): PathProject,
    Filter(filter): Filter<ConsoleFilter>,
    Filter(paging): Filter<Paging>,
) -> Result<Response> {
    let Page { items: rows, next } = project.overview.console(&filter, &paging).await?;
    let fork = filter.port.as_deref().filter(|port| project.config.ports[*port].is_fork());
    let tip = project.repository.require_history()?.tip(fork).landing;
    let at = |cursor: String| {
        let parameters = [("port", visit.parameter("port")), ("limit", visit.parameter("limit")), ("cursor", cursor)];
        with_query(&Links::new(&project).to("console"), parameters)
    };
    let top = rows.first().map_or(0, |row| row.commit.landing);
    let above = top + paging.size() as u32;
    let content = Console {
        visit: &visit,
        forks: project.config.ports.iter().filter(|(_, port)| port.is_fork()).map(|(name, _)| name.as_str()).collect(),
        newest: (top < tip).then(|| at(String::new())),
        newer: (above < tip).then(|| at((above + 1).to_string())),
        older: next.map(at),
        matrix: Matrix::new(&project, fork, rows),
    };
    visit.page(Some(&project), Section::Console, "Console", &content)
}
