//! Chooses a first `baseline`, so that a new user starts with a list that can be worked through.

use portbot_model::{DAY_MS, LedgerState};

use super::thresholds::{FIRST_LIST_DAYS, MAX_FIRST_LIST, MIN_FIRST_LIST};
use crate::commits::Commit;
use crate::ledger::Ledger;

/// The landing of a year before the tip, or another if the longest list would be too short or too long from there.
pub fn first_baseline(ledger: &Ledger) -> Option<&Commit> {
    let tip = ledger.commits().last()?;
    // The latest landing from which some port has more than `debts` debts.
    let exceeds = |debts: usize| {
        let of_port = |port: &str| {
            let open = ledger.entries(port).filter(|entry| entry.state == LedgerState::Open);
            let landings: Vec<u32> = open.filter_map(|entry| Some(ledger.commit(entry.origin)?.landing)).collect();
            landings.into_iter().nth_back(debts)
        };
        ledger.layout().ports.iter().filter_map(|port| of_port(&port.name)).max()
    };
    let (too_many, enough) = (exceeds(MAX_FIRST_LIST), exceeds(MIN_FIRST_LIST - 1));
    let is_recent = |commit: &Commit| commit.time >= tip.time.saturating_sub(FIRST_LIST_DAYS * DAY_MS);
    let mut allowed = ledger.landings(None).filter(|commit| Some(commit.landing) > too_many);
    allowed.find(|commit| is_recent(commit) || Some(commit.landing) >= enough).or(Some(tip))
}
