//! A quantity over time, drawn as steps.

use askama::Template;
use portbot_model::Millis;

use super::wording::{Count, Time};

/// The drawing's own units. The stylesheet stretches it to fit.
const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 100.0;

#[derive(Template)]
#[template(path = "parts/chart.html")]
pub struct Chart {
    title: &'static str,
    /// The scale, from the top down.
    levels: [String; 3],
    dates: [String; 3],
    steps: Vec<Step>,
    line: String,
}

impl askama::filters::HtmlSafe for Chart {}

struct Step {
    x: f64,
    width: f64,
    reading: String,
}

impl Chart {
    /// Each point holds until the next. There is no chart of a single moment.
    pub fn new(title: &'static str, noun: &str, points: &[(Millis, u64)]) -> Option<Self> {
        let [(first, _), .., (last, _)] = *points else { return None };
        let top = round_up(points.iter().map(|(_, value)| *value).max()?);
        if last <= first {
            return None;
        }
        // The last point has no next, so it gets an equal share of the width.
        let x_of = |at: Millis| WIDTH * (1.0 - 1.0 / points.len() as f64) * (at - first) as f64 / (last - first) as f64;
        let mut steps = Vec::new();
        let mut line = String::new();
        for (index, &(at, value)) in points.iter().enumerate() {
            let x = x_of(at);
            let y = HEIGHT - HEIGHT * value as f64 / top as f64;
            let width = (points.get(index + 1).map_or(WIDTH, |(next, _)| x_of(*next)) - x).max(0.0);
            line += &format!("{}{y:.1}H{:.1}", if index == 0 { "M0 " } else { "V" }, x + width);
            steps.push(Step { x, width, reading: format!("{}: {}", at.date(), value.counted(noun)) });
        }
        let levels = [top, top / 2, 0];
        let dates = [first, first.midpoint(last), last];
        Some(Self { title, levels: levels.map(|level| level.grouped()), dates: dates.map(Time::date), steps, line })
    }
}

/// The least round number from `value` up whose half is whole.
fn round_up(value: u64) -> u64 {
    let unit = 10_u64.pow(value.max(1).ilog10());
    let rounds = [1, 2, 3, 4, 6, 8, 10].into_iter().map(|times| unit.saturating_mul(times));
    rounds.filter(|round| round % 2 == 0).find(|round| *round >= value).unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scale_is_round_and_holds_the_peak() {
        assert_eq!([0, 1, 3, 7, 10, 11, 290, 801].map(round_up), [2, 2, 4, 8, 10, 20, 300, 1000]);
    }

    #[test]
    fn each_point_is_one_step() {
        assert_eq!(Chart::new("Owed", "task", &[(0, 0), (1, 2)]).unwrap().line, "M0 100.0H500.0V0.0H1000.0");
        assert!(Chart::new("Owed", "task", &[(0, 1)]).is_none());
    }
}
