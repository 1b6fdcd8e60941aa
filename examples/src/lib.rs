//! What the examples share: running tasks against the mock API and showing how they fare.

use std::time::Duration;

use anyhow::Result;
use throttle_mock::{Server, Tally};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

const BAR_WIDTH: u64 = 30;

/// Measures a run by the server's own log.
#[derive(Debug)]
pub struct Watch<'a> {
    /// The server that is called.
    pub server: &'a Server,
    /// How many API keys the tasks use.
    pub keys: u64,
    /// What the quota is counted in.
    pub dimension: &'a str,
    /// How long the tasks run.
    pub seconds: u64,
}

impl Watch<'_> {
    /// Spawns the tasks, prints their progress each second, and cancels them when time is up.
    ///
    /// # Errors
    ///
    /// If a task fails.
    pub async fn run<T>(&self, tasks: impl IntoIterator<Item = T>) -> Result<Outcome>
    where
        T: Future<Output = Result<()>> + Send + 'static,
    {
        let (from, started) = (self.server.now(), Instant::now());
        let span = from..from + Duration::from_secs(self.seconds);
        let per_key = self
            .server
            .inspect(|api| api.policy().offered("/", self.dimension, span));
        let mut outcome = Outcome {
            tally: Tally::default(),
            offered: per_key * self.keys,
        };
        let mut tasks: JoinSet<_> = tasks.into_iter().collect();

        for second in 1..=self.seconds {
            let elapsed = Duration::from_secs(second);
            while let Ok(Some(ended)) = timeout_at(started + elapsed, tasks.join_next()).await {
                ended??;
            }
            outcome.tally = self.server.inspect(|api| {
                let so_far = api.log().iter().take_while(|call| call.at < from + elapsed);
                Tally::of(so_far, self.dimension)
            });
            println!("{second:4} s  {}", outcome.progress());
        }
        Ok(outcome)
    }
}

/// How a run went.
#[derive(Clone, Copy, Debug)]
pub struct Outcome {
    tally: Tally,
    offered: u64,
}

impl Outcome {
    fn progress(&self) -> String {
        let Tally {
            accepted,
            refused,
            spent,
        } = self.tally;
        let filled = spent * BAR_WIDTH / self.offered.max(1);
        let bar: String = (0..BAR_WIDTH)
            .map(|i| if i < filled { '#' } else { '.' })
            .collect();
        format!("[{bar}] {accepted:5} accepted {refused:6} refused")
    }
}

/// Prints named outcomes as a table.
pub fn summarize(outcomes: &[(&str, Outcome)]) {
    println!(
        "\n{:14}{:>10}{:>10}{:>12}",
        "", "accepted", "refused", "quota used"
    );
    for (name, Outcome { tally, offered }) in outcomes {
        let used = tally.percent_used(*offered);
        println!(
            "{name:14}{:10}{:10}{used:11.1}%",
            tally.accepted, tally.refused
        );
    }
}
