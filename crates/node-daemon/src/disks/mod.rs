//! The I/O around the disk planner.

mod execute;
mod observe;

use anyhow::Result;
use reconcile_core::scylla::node_config::host::Setup;
use reconcile_core::scylla::node_config::host::disks::{self, Action, Disks, Question};
use reconcile_core::{Plan, decide};
use scylla_protocol::node_report::Part;

use crate::host;
use crate::processes::Processes;
use crate::run::Work;

#[derive(Default)]
pub struct DiskWork(Disks);

impl Work for DiskWork {
    const PART: Part = Part::Disks;
    const IS_SLOW: bool = true;
    type Action = Action;

    async fn observe(&mut self, setup: &Setup, processes: &Processes) -> Result<()> {
        self.0 = Disks { members: processes.members.clone(), ..host::with_files(observe::disks).await? };
        for image in setup.image_paths() {
            observe::name_backing_file(&mut self.0, image.to_owned()).await?;
        }
        Ok(())
    }

    async fn plan(&mut self, setup: &Setup) -> Result<Plan<Action>> {
        let answer = async |disks: &mut Disks, questions: Vec<Question>| {
            for question in questions {
                match question {
                    Question::Content(device) => {
                        _ = disks.contents.insert(device.clone(), observe::content(&device).await)
                    }
                    Question::Path(path) => {
                        _ = disks
                            .paths
                            .insert(path.clone(), host::with_files(move || observe::entry(&path)).await?)
                    }
                }
            }
            Ok(())
        };
        decide(&mut self.0, |disks| disks::plan(setup, disks), answer).await
    }

    async fn execute(action: &Action) -> Result<()> {
        execute::execute(action.clone()).await
    }

    fn note(&mut self, _: &str, action: &Action) {
        self.0.pretend(action);
    }
}
