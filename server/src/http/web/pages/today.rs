//! What waits for whoever is signed in.

use crate::http::web::prelude::*;

#[derive(Template)]
#[template(path = "today.html")]
struct TodayPage {
    introduction: String,
    /// The branches that have something to show.
    branches: Vec<(Links, Today)>,
    has_several: bool,
    overview: String,
    is_waiting: bool,
}

impl TodayPage {
    fn is_empty(&self) -> bool {
        !self.is_waiting && self.branches.iter().all(|(_, today)| today.is_empty())
    }

    /// Goes before a heading or a warning.
    fn place(&self, today: &Today) -> String {
        if self.has_several { format!("{} ({}): ", today.project, today.branch) } else { String::new() }
    }

    /// The list that has all of the debts.
    fn queue(&self, links: &Links, today: &Today) -> String {
        match today.ports.as_deref() {
            Some([port]) => links.port(port),
            _ => links.filtered("tasks", "kind", TaskKind::Port),
        }
    }
}

pub async fn page(
    visit: Visit,
    State(services): State<Services>,
    Filter(filter): Filter<TodayFilter>,
) -> Result<Response> {
    let all = services.today(&visit.caller, &filter).await?;
    let mut page = TodayPage {
        introduction: Today::introduction(&all, &visit.caller.name),
        branches: Vec::new(),
        has_several: all.len() > 1,
        overview: match services.projects().collect::<Vec<_>>()[..] {
            [only] => Links::named(only).home(),
            _ => "/projects".to_owned(),
        },
        is_waiting: false,
    };
    for today in all.into_iter().filter(|it| !it.is_empty() || !it.warnings.is_empty()) {
        let branch = services.branch(&today.project, Some(&today.branch))?;
        page.is_waiting |= branch.repository.history().is_none();
        page.branches.push((Links::new(branch), today));
    }
    visit.page(None, Section::Today, "Today", &page)
}
