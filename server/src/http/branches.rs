//! What spans all of a project's branches.

use portbot_model::api::{CommitDetail, ProjectSummary};

use super::services::{ProjectServices, Services};
use crate::base::Result;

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
        let mut summary = project.overview.summary().await?;
        summary.warnings.extend(project.branch_list.warnings());
        for branch in self.several_branches(project) {
            summary.branches.push(branch.overview.branch_summary().await?);
        }
        Ok(summary)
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
