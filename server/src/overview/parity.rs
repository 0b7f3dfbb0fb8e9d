//! What a port lacks today, with the task for each gap.

use portbot_model::api::{Page, Paging, ParityFilter, ParityGap, PortGap, PortMark};

use super::Overview;
use crate::base::{Deadline, Partial, Result, SearchQuery, page_by_offset};

impl Overview {
    /// Newest first.
    pub async fn parity(
        &self,
        port: &str,
        filter: &ParityFilter,
        paging: &Paging,
        deadline: Deadline,
    ) -> Result<Partial<Page<PortGap>>> {
        self.project.port(port)?;
        let snapshot = self.tasks.snapshot().await?;
        let gaps = self.repository.parity.of_port(&snapshot.history, port, deadline).await?;
        let is_ready = gaps.is_some();
        let words = SearchQuery::new(&filter.q);
        let is_wanted = |gap: &ParityGap| {
            filter.state.is_none_or(|state| state == gap.state) && words.matches(&format!("{} {}", gap.name, gap.path))
        };
        let describe = |gap: ParityGap| {
            let task = snapshot.port_task(port, gap.since);
            let task = task.map(|task| PortMark { port: port.to_owned(), task: task.id, state: task.state() });
            let owners = snapshot.history.ledger.layout().owners(&gap.path);
            let sibling = owners.first().copied().unwrap_or(port).to_owned();
            PortGap { sibling, commit: snapshot.history.info(gap.since), task, gap }
        };
        let Page { items, next } = page_by_offset(gaps.into_iter().flatten().filter(is_wanted), paging)?;
        let page = Page { items: items.into_iter().map(describe).collect(), next };
        Ok(Partial::new(page, [("what the port lacks", is_ready)]))
    }
}
