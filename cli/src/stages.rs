//! The aggregator and the policy as stages of the runtime's loop, and the service that runs either.

use crate::{
    error::{Exit, Result},
    flags::{ClusterArgs, ListenArgs, LogArgs},
};
use freeboard_aggregator::Aggregator;
use freeboard_model::{RULES, Standing, View, config::Retention};
use freeboard_policy::Policy;
use freeboard_proto::v1::{Event, JournalEntry, Projection};
use freeboard_runtime::{Access, Edge, Framed, Location, Served, Service, Stage, StageError, Stop, telemetry::Monitor};
use std::{mem, ops::ControlFlow, time::Duration};

/// Events in, projections out.
#[derive(Default)]
pub struct AggregatorStage {
    aggregator: Aggregator,
    /// The projections in the log were computed under other rules.
    must_restate: bool,
}

impl Stage for AggregatorStage {
    type Input = Event;
    type Output = Projection;

    fn remember(&mut self, row: Projection) -> ControlFlow<()> {
        self.must_restate = matches!(row.edge(), Edge::Keyframe(keyframe) if keyframe.rules != RULES);
        ControlFlow::Break(())
    }

    fn observe(&mut self, event: Event) -> Result<(), StageError> {
        Ok(self.aggregator.apply(event, &mut drop)?)
    }

    fn apply(&mut self, event: Event, out: &mut dyn FnMut(Projection)) -> Result<(), StageError> {
        if mem::take(&mut self.must_restate) {
            self.aggregator.restate();
        }
        Ok(self.aggregator.apply(event, out)?)
    }
}

/// Projections in, the journal and the decisions out. As the last stage, it also trims the log.
#[derive(Default)]
pub struct PolicyStage(Policy);

impl PolicyStage {
    /// The cluster as the policy sees it.
    pub fn view(&self) -> &View {
        self.0.view()
    }

    /// What stands decided.
    pub fn standing(&self) -> &Standing {
        self.0.standing()
    }
}

impl Stage for PolicyStage {
    type Input = Projection;
    type Output = JournalEntry;

    fn remember(&mut self, entry: JournalEntry) -> ControlFlow<()> {
        self.0.remember(entry);
        ControlFlow::Continue(())
    }

    fn observe(&mut self, row: Projection) -> Result<(), StageError> {
        Ok(self.0.observe(row)?)
    }

    fn apply(&mut self, row: Projection, out: &mut dyn FnMut(JournalEntry)) -> Result<(), StageError> {
        Ok(self.0.apply(row, out)?)
    }

    fn retention(&self) -> Option<Duration> {
        match self.view().config().retention {
            Retention::Forever => None,
            Retention::For(span) => Some(span.0),
        }
    }
}

/// The flags of a stage that runs as a service.
#[derive(Debug, clap::Args)]
pub(crate) struct ServiceArgs {
    #[command(flatten)]
    log: LogArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    pub listen: ListenArgs,
}

impl ServiceArgs {
    /// Serves until SIGTERM or SIGINT. `add_series` may add to what `/metrics` shows.
    pub fn serve<S: Stage>(&self, add_series: impl FnOnce(&Monitor, Served<S>)) -> Result<Exit> {
        let stop = Stop::on_signals()?;
        let service = Service::<S>::new(&self.log.open(Access::Write)?);
        let monitor = Monitor::default();
        service.served().report_to(&monitor);
        add_series(&monitor, service.served());
        self.listen.serve(&monitor)?;
        let only = self.cluster.name.as_deref();
        let alone = only.is_some() || matches!(self.log.required()?, Location::Embedded(_));
        tracing::info!("the {} is waiting for {}", S::Output::WRITER, only.unwrap_or("clusters"));
        service.serve_fleet(only, alone, &stop)?;
        Ok(Exit::Done)
    }
}
