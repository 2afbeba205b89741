//! The measurements of `make bench`. Each prints its figures, one a line.

mod fleet;
mod planning;
mod process;
mod running;
mod setting;
mod tasks;

use clap::Parser;
use process::Launch;

#[derive(Parser)]
enum Bench {
    /// Times the cluster planner on large clusters.
    Planning,
    /// Leaves a controller with nothing to do.
    Idle {
        #[command(flatten)]
        controller: Launch,
        /// For the controller.
        #[arg(last = true)]
        flags: Vec<String>,
    },
    /// Has cluster-controller make a fleet, and saves the objects of one cluster.
    Fleet {
        #[command(flatten)]
        controller: Launch,
        #[command(flatten)]
        fleet: fleet::Options,
    },
    /// Makes the same fleet by applying those objects, with no controller.
    PlainApply(fleet::Options),
    /// Has cluster-controller watch members that run, and restart them.
    Running {
        #[command(flatten)]
        controller: Launch,
        #[command(flatten)]
        fleet: running::Options,
    },
    /// Has manager-controller schedule five tasks for each cluster.
    Tasks {
        #[command(flatten)]
        controller: Launch,
        #[arg(long)]
        clusters: usize,
    },
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    match Bench::parse() {
        Bench::Planning => planning::measure(),
        Bench::Idle { controller, flags } => {
            let flags: Vec<_> = flags.iter().map(String::as_str).collect();
            show("idle_rss_mib", controller.start(&flags).await?.memory_mib("VmRSS")?);
            Ok(())
        }
        Bench::Fleet { controller, fleet } => fleet::measure(&controller, &fleet).await,
        Bench::PlainApply(fleet) => fleet::apply_plainly(&fleet).await,
        Bench::Running { controller, fleet } => running::measure(&controller, &fleet).await,
        Bench::Tasks { controller, clusters } => tasks::measure(&controller, clusters).await,
    }
}

fn show(name: &str, figure: f64) {
    println!("{name:<44} {figure:>9.2}");
}
