//! What spans all of a project's branches, or all projects.

use portbot_model::api::{CommitDetail, ProjectSummary, Today, TodayFilter};

use super::services::{ProjectServices, Services};
use crate::auth::Caller;
use crate::base::{Error, Result};

impl Services {
    /// Looks for branches that have come or gone upstream, and returns the services that have them.
    pub async fn with_current_branches(&self, project: &ProjectServices) -> Result<Self> {
        if !project.branch_list.has_globs() {
            return Ok(self.clone());
        }
        project.branch_list.refresh().await;
        self.branch_updates.request().await
    }

    /// Syncs one branch, and looks for new ones.
    pub async fn sync(&self, project: &ProjectServices) -> Result<ProjectSummary> {
        let services = self.with_current_branches(project).await?;
        let project = services.project(project.name())?;
        project.syncer.sync_now().await?;
        services.summary(project).await
    }

    pub async fn sync_every_branch(&self, project: &ProjectServices) -> Result<()> {
        let services = self.with_current_branches(project).await?;
        for branch in services.branches(project.project_name()) {
            branch.syncer.sync_now().await?;
        }
        Ok(())
    }

    /// Empty unless the project has more than its default branch.
    fn several_branches(&self, project: &ProjectServices) -> Vec<&ProjectServices> {
        let branches = Vec::from_iter(self.branches(project.project_name()).map(|branch| &**branch));
        if branches.len() > 1 { branches } else { Vec::new() }
    }

    pub async fn summary(&self, project: &ProjectServices) -> Result<ProjectSummary> {
        self.summary_of(project, None).await
    }

    pub async fn summary_of(&self, project: &ProjectServices, port: Option<&str>) -> Result<ProjectSummary> {
        port.map(|port| project.port(port)).transpose()?;
        let mut summary = project.overview.summary_of(port).await?;
        summary.warnings.extend(project.branch_list.warnings());
        for branch in self.several_branches(project) {
            summary.branches.push(branch.overview.branch_summary(port).await?);
        }
        Ok(summary)
    }

    /// One for each branch that upstream still has. Someone who owns no port in any of them is shown every port.
    pub async fn today(&self, caller: &Caller, filter: &TodayFilter) -> Result<Vec<Today>> {
        let mut branches: Vec<_> = match (&filter.project, &filter.branch) {
            (Some(project), Some(branch)) => vec![self.branch(project, Some(branch))?],
            (Some(project), None) => self.branches(self.branch(project, None)?.project_name()).collect(),
            (None, Some(_)) => return Err(Error::invalid("`branch` needs `project`")),
            (None, None) => self.all_branches().collect(),
        };
        branches.retain(|it| filter.branch.is_some() || !it.is_deleted());
        if let (Some(port), Some(first)) = (&filter.port, branches.first().copied()) {
            branches.retain(|it| it.config.ports.contains_key(port));
            branches.first().unwrap_or(&first).port(port)?;
        }
        let owns_any = branches.iter().any(|it| !it.ports_of(&caller.name).is_empty());
        let mut all = Vec::new();
        for branch in branches {
            let owned = || owns_any.then(|| branch.ports_of(&caller.name));
            all.push(branch.overview.today(&caller.name, filter.port.clone().map(|it| vec![it]).or_else(owned)).await?);
        }
        Ok(all)
    }

    pub async fn commit(&self, project: &ProjectServices, rev: &str) -> Result<CommitDetail> {
        let mut detail = project.overview.commit(rev).await?;
        let commits = project.overview.with_originals(detail.commit.hash)?;
        for branch in self.several_branches(project) {
            detail.branches.extend(branch.overview.landing_of(&commits).await?);
        }
        Ok(detail)
    }
}
