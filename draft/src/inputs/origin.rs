//! Resolves the origin that a user names to a commit, without building a ledger.

use portbot_git::Repo;
use portbot_ledger::message::Conventions;
use portbot_model::Sha;
use portbot_model::config::Config;

use crate::error::DraftError;

/// Resolves a git revision, or a position such as `r34571`. A position is searched for among each tip's first parents
/// in turn.
pub fn find_origin(repo: &Repo, config: &Config, name: &str, tips: &[Sha]) -> Result<Sha, DraftError> {
    let name = name.trim();
    let Some(wanted) = name.strip_prefix(['r', 'R']).and_then(|number| number.parse::<u32>().ok()) else {
        return Ok(repo.resolve(name)?);
    };
    let conventions = Conventions::new(config);
    for &tip in tips {
        let (landings, _) = repo.first_parents(tip, |_| false)?;
        let position = |&landing| Ok(conventions.metadata(&repo.commit(landing)?.message).position);
        let mut positions = landings.iter().map(position).collect::<Result<Vec<_>, DraftError>>()?;
        if positions.iter().all(Option::is_none) {
            positions = (1..).map(Some).take(landings.len()).collect();
        }
        let mut found = landings.into_iter().zip(positions).filter(|&(_, position)| position == Some(wanted));
        match (found.next(), found.next()) {
            (Some((first, _)), Some((second, _))) => return Err(DraftError::AmbiguousPosition(wanted, first, second)),
            (Some((origin, _)), None) => return Ok(origin),
            (None, _) => {}
        }
    }
    repo.resolve(name).map_err(|_| DraftError::UnknownPosition(wanted))
}
