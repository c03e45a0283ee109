//! The panel that times this computer's CPU against its GPU.

use crate::components::picture::Picture;
use crate::runner::client::Runner;
use crate::runner::{Reply, Request};
use millpond_views::{Timing, draw_speeds};
use std::rc::Rc;
use yew::prelude::*;

/// Batch sizes and orders.
const WORK: [(u64, u64); 6] = [(16_384, 4), (4_096, 8), (1_024, 16), (256, 32), (64, 64), (1, 256)];

pub struct Speed {
    runner: Rc<Runner>,
    timings: Vec<Timing>,
    is_measuring: bool,
    remark: String,
}

pub enum Message {
    Toggle,
    Measured { cpu: f64, gpu: Result<(f64, String), String> },
    Failed(String),
}

#[derive(Properties, PartialEq)]
pub struct Props {}

impl Component for Speed {
    type Message = Message;
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        let runner = Runner::new(context.link().batch_callback(|(reply, _)| match reply {
            Reply::Measured { cpu, gpu } => Some(Message::Measured { cpu, gpu }),
            Reply::Failed { message } => Some(Message::Failed(message)),
            _ => None,
        }));
        Self {
            runner,
            timings: Vec::new(),
            is_measuring: false,
            remark: "lower is better".to_owned(),
        }
    }

    fn update(&mut self, _: &Context<Self>, message: Message) -> bool {
        match message {
            Message::Toggle if self.is_measuring => {
                self.runner.abandon();
                self.is_measuring = false;
            }
            Message::Toggle => {
                self.timings = Vec::new();
                self.is_measuring = true;
            }
            Message::Measured { cpu, gpu } => {
                let (batch, n) = WORK[self.timings.len()];
                self.timings.push(Timing {
                    batch,
                    n,
                    cpu,
                    gpu: gpu.as_ref().ok().map(|(time, _)| *time),
                });
                self.remark = gpu.map_or_else(|why| why, |(_, name)| format!("GPU: {name}"));
            }
            Message::Failed(message) => {
                self.remark = message;
                self.is_measuring = false;
            }
        }
        match WORK.get(self.timings.len()).filter(|_| self.is_measuring) {
            Some(&(batch, n)) => self.runner.submit((Request::Measure { batch, n }, None)),
            None => self.is_measuring = false,
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let timings = self.timings.clone();
        let row = |&Timing { batch, n, cpu, gpu }: &Timing| {
            let cells = [
                batch.to_string(),
                n.to_string(),
                format!("{cpu:.3}"),
                gpu.map_or(String::new(), |time| format!("{time:.3}")),
            ];
            html! { <tr>{ for cells.into_iter().map(|cell| html! { <td>{ cell }</td> }) }</tr> }
        };
        html! {
            <section class="panel" id="speed" aria-busy={self.is_measuring.to_string()}>
                <header>
                    <h2>{ "Speed here" }</h2>
                    <span class="quiet">
                        { format!(
                            "milliseconds a batch, float32, transfers included · {}",
                            self.remark
                        ) }
                    </span>
                    <span class="spacer" />
                    if self.is_measuring {
                        <progress
                            aria-label="Measuring"
                            value={self.timings.len().to_string()}
                            max={WORK.len().to_string()}
                        />
                    }
                    <button id="measure" onclick={context.link().callback(|_| Message::Toggle)}>
                        { if self.is_measuring { "Stop" } else { "Measure" } }
                    </button>
                </header>
                <Picture
                    label="Times of the CPU and the GPU"
                    draw={Callback::from(move |size| draw_speeds(&timings, size))}
                />
                <div class="unseen">
                    <table>
                        <thead>
                            <tr>
                                {
                                    for ["batch", "n", "CPU, ms", "GPU, ms"]
                                        .map(|name| html! { <th>{ name }</th> })
                                }
                            </tr>
                        </thead>
                        <tbody>{ for self.timings.iter().map(row) }</tbody>
                    </table>
                </div>
            </section>
        }
    }
}
