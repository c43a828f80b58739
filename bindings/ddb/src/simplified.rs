//! The simplified interface, which collects a task's calls and registers them all at its end.
//!
//! Its subroutines return nothing, so the first mistake in them fails every task's registration.

use std::{collections::BTreeMap, ffi::c_int, sync::Arc};

use couplet::{Error, Result, interop::model_task};

use crate::{
    geometry::{Geometry, Ticks},
    refuse,
    request::{BrokerVariable, FieldRequest, Region},
    roster::{Broker, ListedModel, task_ids},
    task::{BrokerPhase, BrokerTask},
};

/// The name of the coordinates on which a model produces.
const SUPPLY: &str = "supply";

#[derive(Default)]
pub struct Simplified {
    start: Option<Opening>,
    coordinates: BTreeMap<String, Arc<Ticks>>,
    wishes: Vec<Wish>,
    /// A variable's id is its place here, from 1.
    names: Vec<String>,
    pub fault: Option<Error>,
}

/// The arguments of `StartRegistration`.
pub struct Opening {
    pub broker_tid: c_int,
    pub broker: Broker,
    pub model: ListedModel,
    pub geometry: Geometry,
}

/// The arguments of `RegVarProduce` or `RegVarConsume`.
pub struct Wish {
    pub variable: BrokerVariable,
    pub window: Region,
    /// For a consumption: its coordinates' name and its sentinel.
    pub consumes: Option<(String, f64)>,
}

impl Simplified {
    fn started(&self) -> Result<&Opening> {
        let early = || Error::invalid("call StartRegistration first");
        self.start.as_ref().ok_or_else(early)
    }

    pub fn start(&mut self, start: Opening) -> Result<()> {
        task_ids("RB_tid", &[start.broker_tid], model_task()?.count)?;
        if self.start.replace(start).is_some() {
            refuse!("registration has started already");
        }
        Ok(())
    }

    pub fn add_coordinates(&mut self, name: String, ticks: Ticks) -> Result<()> {
        self.started()?;
        let known = self.coordinates.get(&name);
        if known.is_some_and(|known| **known != ticks) {
            refuse!("there are other coordinates named {name:?} already");
        }
        self.coordinates.insert(name, Arc::new(ticks));
        Ok(())
    }

    pub fn add(&mut self, wish: Wish) -> Result<()> {
        self.started()?;
        let (name, consumes) = (&wish.variable.name, wish.consumes.is_some());
        let same =
            |other: &Wish| other.variable.name == *name && other.consumes.is_some() == consumes;
        if self.wishes.iter().any(same) {
            let verb = if consumes { "consumed" } else { "produced" };
            refuse!("{name:?} is {verb} twice, and var_id could not tell the two apart");
        }
        if !self.names.contains(name) {
            self.names.push(name.clone());
        }
        self.wishes.push(wish);
        Ok(())
    }

    pub fn id(&self, name: &str) -> Result<usize> {
        match self.names.iter().position(|known| known == name) {
            _ if self.fault.is_some() => refuse!("{name:?} has no id, because registration failed"),
            Some(index) => Ok(index + 1),
            None => refuse!(
                "{name:?} is none of this task's variables, {:?}",
                self.names
            ),
        }
    }

    pub fn end(&mut self, task: &mut BrokerTask) -> Result<()> {
        task.expect(BrokerPhase::Before)?;
        let fault = self.fault.clone().or_else(|| self.announce(task).err());
        task.start_registration(fault)?;
        let requests = task.model().and_then(|model| self.requests(model));
        let fault = requests.map(|requests| task.requests = requests).err();
        task.end_registration(fault)
    }

    fn announce(&self, task: &mut BrokerTask) -> Result<()> {
        let (start, tid) = (self.started()?, model_task()?.id);
        task.notice.broker = (start.broker_tid as usize == tid).then(|| start.broker.clone());
        task.notice.model = (start.model.tids[0] == tid).then(|| ListedModel {
            ticks: self.coordinates.get(SUPPLY).cloned().unwrap_or_default(),
            ..start.model.clone()
        });
        Ok(())
    }

    fn requests(&self, announced: &ListedModel) -> Result<Vec<FieldRequest>> {
        let Opening {
            model, geometry, ..
        } = self.started()?;
        if (&model.name, &model.tids) != (&announced.name, &announced.tids) {
            refuse!(
                "it has the model {:?} with the tasks {:?}, but its host has {:?} with {:?}",
                model.name,
                model.tids,
                announced.name,
                announced.tids
            );
        }
        let request = |wish: &Wish| {
            let (variable, name) = (wish.variable.clone(), &wish.variable.name);
            let (coordinates, sentinel) = wish.consumes.clone().unzip();
            let coordinates = coordinates.as_deref().unwrap_or(SUPPLY);
            let Some(ticks) = self.coordinates.get(coordinates) else {
                refuse!(
                    "{name:?} needs the coordinates {coordinates:?}, which RegCoord was not given"
                );
            };
            let (id, produces, window) = (self.id(name)?, sentinel.is_none(), wish.window.clone());
            let request =
                FieldRequest::new(id, variable, produces, ticks, Some(*geometry), window)?;
            Ok(FieldRequest {
                sentinel,
                ..request
            })
        };
        self.wishes.iter().map(request).collect()
    }
}
