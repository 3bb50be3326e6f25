//! `winddown:lifecycle/work`.

use wasmtime::Result;
use wasmtime::component::{ComponentType, Lift, Resource};

use crate::guest::bind::{Interface, delete};
use crate::guest::context::label;
use crate::guest::{State, World};
use crate::record::{Frame, Kind, Task, Thing};

struct Activity;

#[derive(ComponentType, Lift)]
#[component(record)]
struct Place {
    file: String,
    line: u32,
}

pub(super) fn define<W: World>(mut work: Interface<'_, W>) -> Result<()> {
    work.resource("task", |State { context, world }, task: Resource<Task>| {
        let task = world.table().delete(task)?;
        context.ledger().lose_task(&task.label);
        context.emit(Kind::TaskLost(task));
        Ok(())
    })?;
    work.function("[constructor]task", |State { context, world }, (text,): (String,)| {
        world.handled(text.len());
        context.tasks_started += 1;
        let task = Task { id: context.tasks_started, label: label(&text) };
        let handle = world.table().push(task.clone())?;
        context.open(handle.rep(), Thing::Task { label: task.label.clone() });
        context.emit(Kind::TaskStarted(task));
        Ok(handle)
    })?;
    work.procedure("[static]task.finish", |State { context, world }, (task,): (Resource<Task>,)| {
        context.ledger().close(task.rep());
        context.emit(Kind::TaskFinished(world.table().delete(task)?));
        context.progress();
        Ok(())
    })?;

    work.resource::<Activity>("activity", delete)?;
    work.function(
        "[constructor]activity",
        |State { context, world }, (text, place): (String, Option<Place>)| {
            world.handled(text.len() + place.as_ref().map_or(0, |place| place.file.len()));
            let activity = world.table().push(Activity)?;
            let thing = Thing::Activity { label: label(&text) };
            match place {
                Some(Place { file, line }) => {
                    let place = Frame { file: Some(label(&file)), line: Some(line), ..Frame::default() };
                    context.open_at(activity.rep(), thing, place);
                }
                None => context.open(activity.rep(), thing),
            }
            Ok(activity)
        },
    )
}
