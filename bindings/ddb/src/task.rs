//! One task's way through the Broker's direct interface.

use std::{collections::BTreeMap, ffi::c_int, sync::Arc};

use couplet::{
    Component, DType, Error, Result, Setup,
    experiment::Experiment,
    interop::{ModelTask, model_task, use_time_stamps},
};

use crate::{
    declare::{Registered, Requests},
    geometry::{Geometry, Ticks},
    link::Link,
    meeting::{Meeting, experiment, run_name},
    refuse,
    request::{Request, Variable, Window},
    roster::{Broker, Model, Notice, Roster, task_ids},
    trace::{Level, trace},
};

/// Which calls are in order.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Phase {
    #[default]
    Before,
    Metaregistration,
    Registration,
    Exchange,
}

#[derive(Default)]
pub struct Session {
    phase: Phase,
    /// Why the task can take no further part.
    failure: Option<Error>,
    pub notice: Notice,
    meeting: Option<Meeting>,
    roster: Option<Roster>,
    coordinates: Vec<Arc<Ticks>>,
    pub requests: Vec<Request>,
    links: BTreeMap<usize, Link>,
    experiment: Option<Experiment>,
    /// In the real run, unless the meeting holds that.
    component: Option<Component>,
}

/// Metaregistration.
impl Session {
    #[inline]
    pub fn expect(&self, phase: Phase) -> Result<()> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        match (phase, self.phase) {
            _ if phase == self.phase => Ok(()),
            (_, Phase::Metaregistration) => refuse!("call MCLEndMetaRegistration first"),
            (Phase::Metaregistration, Phase::Before) => {
                refuse!("call MCLStartMetaRegistration first")
            }
            (_, Phase::Before) => refuse!("registration has not started"),
            (Phase::Exchange, _) => refuse!("registration has not ended"),
            (_, Phase::Registration) => refuse!("registration has started already"),
            (_, Phase::Exchange) => refuse!("registration has ended"),
        }
    }

    pub fn be_broker(&mut self, mut broker: Broker, hosts: &[c_int]) -> Result<()> {
        self.expect(Phase::Before)?;
        broker.hosts = Some(task_ids("modelTids", hosts, model_task()?.count)?);
        self.notice.broker = Some(broker);
        Ok(())
    }

    pub fn start_meta(&mut self, tids: &[c_int], name: String, ticks: Ticks) -> Result<()> {
        self.expect(Phase::Before)?;
        if let Some(model) = &self.notice.model {
            refuse!("this task is the host of {:?} already", model.name);
        }
        self.notice.model = Some(new_model(tids, name, ticks)?);
        self.phase = Phase::Metaregistration;
        Ok(())
    }

    pub fn meta_register(&mut self, variable: Variable) -> Result<()> {
        self.expect(Phase::Metaregistration)?;
        let model = self
            .notice
            .model
            .as_mut()
            .expect("metaregistration has started");
        if model
            .products
            .iter()
            .any(|other| other.name == variable.name)
        {
            refuse!("{:?} is metaregistered already", variable.name);
        }
        model.products.push(variable);
        Ok(())
    }

    pub fn end_meta(&mut self) -> Result<()> {
        self.expect(Phase::Metaregistration)?;
        self.phase = Phase::Before;
        Ok(())
    }
}

/// A model that this task belongs to.
pub fn new_model(tids: &[c_int], name: String, ticks: Ticks) -> Result<Model> {
    let task = model_task()?;
    let tids = task_ids("tid", tids, task.count)?;
    if !tids.contains(&task.id) {
        refuse!(
            "`tid` is {tids:?}, which lacks the caller's own id {}",
            task.id
        );
    }
    if name.is_empty() {
        refuse!("the model's name is empty");
    }
    Ok(Model {
        name,
        tids,
        ticks: Arc::new(ticks),
        products: Vec::new(),
    })
}

/// Registration.
impl Session {
    /// Meets the other tasks, and joins the run. With a `fault`, all of them fail.
    pub fn start_registration(&mut self, fault: Option<Error>) -> Result<()> {
        self.expect(Phase::Before)?;
        self.or_fail(|session| session.meet(model_task()?, fault))?;
        self.phase = Phase::Registration;
        Ok(())
    }

    fn meet(&mut self, task: ModelTask, fault: Option<Error>) -> Result<()> {
        self.experiment = experiment()?;
        let meeting = Meeting::open(task, self.experiment.as_ref())?;
        let meeting = self.meeting.insert(meeting);
        let notices = meeting.gather(fault.map_or(Ok(&self.notice), Err))?;
        let roster = self.roster.insert(Roster::new(notices)?);
        for Model { name, tids, .. } in &roster.models {
            let run = &roster.broker.run;
            trace(
                Level::Everything,
                format_args!("in {run:?}, {name:?} has the tasks {tids:?}"),
            );
        }
        if !task.supervised {
            // The meeting lasts until all have joined, so that a death in between is noticed.
            let (name, rank, tasks) = roster.seat(task.id);
            let setup = Setup::new(name)
                .run(run_name(self.experiment.as_ref())?)
                .components(roster.components());
            self.component = Some(setup.rank(rank).tasks(tasks).join()?);
        }
        Ok(())
    }

    /// This task's model.
    pub fn model(&self) -> Result<&Model> {
        self.expect(Phase::Registration)?;
        let roster = self.roster.as_ref().expect("registration has started");
        let lone = || Error::invalid("this task is in no model's list of tasks");
        roster.model(model_task()?.id).ok_or_else(lone)
    }

    pub fn add_coordinates(&mut self, ticks: Ticks) -> Result<usize> {
        self.model()?;
        self.coordinates.push(Arc::new(ticks));
        Ok(self.coordinates.len())
    }

    pub fn produce(&mut self, variable: Variable, window: Window) -> Result<usize> {
        let (model, name) = (self.model()?, &variable.name);
        let told = |v: &Variable| {
            format!(
                "{}, {} dimensions, frequency {}",
                v.dtype, v.dims, v.frequency
            )
        };
        match model.products.iter().find(|product| product.name == *name) {
            None => refuse!("the host of {:?} did not metaregister {name:?}", model.name),
            Some(product) if *product != variable => {
                let (here, there) = (told(&variable), told(product));
                refuse!("{name:?} is {here}, but was metaregistered as {there}")
            }
            Some(_) => self.add(variable, true, (&model.ticks.clone(), None), window),
        }
    }

    pub fn consume(&mut self, variable: Variable, window: Window) -> Result<usize> {
        self.add(
            variable,
            false,
            (&self.model()?.ticks.clone(), None),
            window,
        )
    }

    pub fn interpolate(
        &mut self,
        variable: Variable,
        token: c_int,
        geometry: Geometry,
        window: Window,
    ) -> Result<usize> {
        self.model()?;
        let Some(ticks) = self.coordinates.get((token as usize).wrapping_sub(1)) else {
            refuse!("coordToken {token} is not from LILRegisterCoordinates");
        };
        self.add(variable, false, (&ticks.clone(), Some(geometry)), window)
    }

    fn add(
        &mut self,
        variable: Variable,
        produces: bool,
        grid: (&Arc<Ticks>, Option<Geometry>),
        window: Window,
    ) -> Result<usize> {
        let id = self.requests.len() + 1;
        self.requests
            .push(Request::new(id, variable, produces, grid, window)?);
        Ok(id)
    }

    /// Sets a consumption's sentinel, which `read` finds once it knows the element type.
    pub fn set_sentinel(&mut self, id: c_int, read: impl FnOnce(DType) -> f64) -> Result<()> {
        self.expect(Phase::Registration)?;
        let wanted = |request: &&mut Request| request.id == id as usize && !request.produces;
        let Some(request) = self.requests.iter_mut().find(wanted) else {
            refuse!("{id} is not the id of a consumed variable");
        };
        let Variable { name, dtype, .. } = &request.variable;
        if !dtype.is_float() {
            refuse!("{name:?} is {dtype}, and only a float or a double has a sentinel");
        }
        request.sentinel = Some(read(*dtype));
        Ok(())
    }

    /// Shares the requests, declares this task's and starts. With a `fault`, all tasks fail.
    pub fn end_registration(&mut self, fault: Option<Error>) -> Result<()> {
        self.expect(Phase::Registration)?;
        self.or_fail(|session| session.start(fault))?;
        self.phase = Phase::Exchange;
        Ok(())
    }

    fn start(&mut self, fault: Option<Error>) -> Result<()> {
        let meeting = self.meeting.as_mut().expect("registration has started");
        let component = self.component.as_ref().unwrap_or(&meeting.component);
        let mine = Registered {
            component: component.name().to_owned(),
            requests: self.requests.clone(),
        };
        let all = meeting.gather(fault.map_or(Ok(&mine), Err))?;
        let meeting = self.meeting.take().expect("registration has started");
        let component = match &mut self.component {
            Some(real) => meeting.close().map(|()| real)?,
            none => none.insert(meeting.component),
        };
        let roster = self.roster.as_ref().expect("registration has started");
        use_time_stamps(component, roster.broker.start_time)?;
        let requests = Requests::new(roster, &all, self.experiment.as_ref());
        match requests.declare(component, model_task()?.id, &self.requests) {
            Ok(links) => self.links = links,
            Err(fault) => component.fault(fault),
        }
        component.start()
    }

    /// Runs `step`. If it fails, fails the whole run and returns the first cause.
    fn or_fail(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        step(self).map_err(|error| self.fail(error))
    }

    /// Fails the run, and returns its first failure.
    fn fail(&mut self, mut error: Error) -> Error {
        let of_meeting = self.meeting.take().map(|meeting| meeting.component);
        let mut components = Vec::from_iter(self.component.take().into_iter().chain(of_meeting));
        if let Some(Err(first)) = components.first_mut().map(Component::poll) {
            error = first;
        }
        for component in components {
            component.abandon(&error);
        }
        self.failure.insert(error).clone()
    }
}

/// Exchange.
impl Session {
    /// What an id stands for.
    #[inline]
    pub fn link(&mut self, id: c_int) -> Result<&mut Link> {
        self.expect(Phase::Exchange)?;
        match self.links.get_mut(&(id as usize)) {
            Some(link) => Ok(link),
            None => refuse!("{id} is not the id of a variable"),
        }
    }

    /// Finishes the task or fails the run, as the process exits with this status.
    pub fn exit(&mut self, status: c_int, last_error: Option<Error>) -> Result<()> {
        if self.failure.is_some() {
            return Ok(());
        }
        let only_broker = self.notice.broker.is_some() && self.notice.model.is_none();
        if (status, self.phase) == (0, Phase::Before) && only_broker && last_error.is_none() {
            // A registration broker may have nothing else to do.
            self.start_registration(None)?;
            if self.model().is_err() {
                self.end_registration(None)?;
            }
        }
        if (status, self.phase) == (0, Phase::Exchange) {
            return self
                .component
                .take()
                .map(Component::finish)
                .transpose()
                .map(drop);
        }
        let when = match self.phase {
            Phase::Exchange => "",
            _ => " before registration had ended",
        };
        let cause = last_error.map(|error| format!("; its last error was: {error}"));
        let cause = cause.unwrap_or_default();
        let reason = Error::invalid(format!("it exited with status {status}{when}{cause}"));
        let task = model_task()?;
        if status == 0 && self.roster.is_none() && task.count > 1 && !task.supervised {
            // `mpirun` takes this exit for a good one, so only the meeting can tell the others.
            self.phase = Phase::Before;
            return self.start_registration(Some(reason));
        }
        self.fail(reason);
        Ok(())
    }
}
