//! Calls over time as SVG: a panel for each client, on the same scales.

use std::time::Duration;

use throttle_mock::{Algorithm, Policy, Verdict, Window};

use crate::MINUTE;
use crate::clients::Client;
use crate::run::{CALLERS, Demand, Outcome, run};

const LIMIT: u32 = 100;
const MINUTES: u32 = 5;
const PANEL_WIDTH: u32 = 180;
const PANEL_HEIGHT: u32 = 170;
const GAP: u32 = 40;
const LEFT: u32 = 44;
const TOP: u32 = 108;

// Mid tones, since the page behind the chart may be light or dark.
const INK: &str = "#737d88";
const ACCEPTED: &str = "#2f81e0";
const REFUSED: &str = "#d9540b";

pub fn draw() -> String {
    let policy = Policy::new([Window::new(Algorithm::SlidingLog, LIMIT.into(), MINUTE)]);
    let panels = Client::ALL.into_iter().zip(0..).map(|(client, place)| {
        let outcome = run(client, &policy, Demand::Steady, MINUTE * MINUTES, 0);
        panel(client, &outcome, LEFT + place * (PANEL_WIDTH + GAP))
    });
    let panels = panels.collect::<String>();
    let counts = lines((0..=MINUTES).map(|step| {
        let (x, y) = (LEFT - 8, TOP + height_of(step * LIMIT) + 4);
        format!(
            r#"<text x="{x}" y="{y}" text-anchor="end">{}</text>"#,
            step * LIMIT
        )
    }));
    let (width, height) = (LEFT + 4 * (PANEL_WIDTH + GAP), TOP + PANEL_HEIGHT + 30);
    let title = format!("{CALLERS} callers, and a server that allows {LIMIT} calls in any minute");
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" role="img" font-family="Helvetica, Arial, DejaVu Sans, sans-serif" font-size="12" fill="{INK}">
<title>{title}</title>
<text x="{LEFT}" y="22" font-size="16" font-weight="bold">{title}</text>
<text x="{LEFT}" y="43" font-size="13">Running totals of calls <tspan fill="{ACCEPTED}" font-weight="bold">accepted</tspan> and <tspan fill="{REFUSED}" font-weight="bold">refused</tspan> (dashed). Only governor is told the limit.</text>
{counts}{panels}</svg>
"#
    )
}

fn panel(client: Client, outcome: &Outcome, left: u32) -> String {
    let grid = lines((0..=MINUTES).map(|step| {
        let (x, y) = (PANEL_WIDTH * step / MINUTES, height_of(step * LIMIT));
        let (below, unit) = (PANEL_HEIGHT + 18, if step == MINUTES { " min" } else { "" });
        format!(
            r#"<path d="M0 {y}H{PANEL_WIDTH}" stroke="{INK}" stroke-opacity=".25"/><text x="{x}" y="{below}" text-anchor="middle">{step}{unit}</text>"#
        )
    }));
    let (accepted, refused) = (
        total(outcome, Verdict::Accepted),
        total(outcome, Verdict::Refused),
    );
    let (name, refusals, used) = (client.name(), outcome.refused(), outcome.percent_used());
    format!(
        r#"<g transform="translate({left} {TOP})">
<text y="-32" font-size="14" font-weight="bold">{name}</text>
<text y="-13" font-size="13"><tspan fill="{ACCEPTED}">{used:.0}% used</tspan>, <tspan fill="{REFUSED}">{refusals} refused</tspan></text>
{grid}<path d="{accepted}" fill="none" stroke="{ACCEPTED}" stroke-width="2"/>
<path d="{refused}" fill="none" stroke="{REFUSED}" stroke-width="2" stroke-dasharray="5 2"/>
</g>
"#
    )
}

/// A path of the running total of calls with this verdict.
fn total(outcome: &Outcome, verdict: Verdict) -> String {
    let mut points: Vec<_> = (0..=PANEL_WIDTH)
        .map(|x| {
            let until: Duration = MINUTE * MINUTES * x / PANEL_WIDTH;
            let calls = outcome.arrivals.iter();
            let calls = calls.filter(|call| call.at <= until && call.verdict == verdict);
            (x, height_of(calls.fold(0, |count, _| count + 1)))
        })
        .collect();
    points.dedup_by_key(|&mut (_, y)| y);
    let steps: Vec<_> = points.iter().map(|(x, y)| format!("H{x}V{y}")).collect();
    format!("M0 {PANEL_HEIGHT}{}H{PANEL_WIDTH}", steps.concat())
}

fn height_of(calls: u32) -> u32 {
    PANEL_HEIGHT.saturating_sub(calls * PANEL_HEIGHT / (LIMIT * MINUTES))
}

fn lines(lines: impl Iterator<Item = String>) -> String {
    lines.map(|line| line + "\n").collect()
}
