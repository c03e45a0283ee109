//! The graph on a canvas: its camera, dragging, zooming and picking.

use super::picture::{SizeWatch, paint, size_of, tooltip};
use super::picture_menu::PictureMenu;
use crate::state::Shared;
use gloo_events::{EventListener, EventListenerOptions};
use millpond_views::{Camera, Diagram, Focus, GraphKind, Scene, Subject, Viewer};
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;
use yew::prelude::*;

const CLICK_SLACK: f64 = 4.0;

type Point = (f64, f64);

#[derive(Properties, PartialEq)]
pub struct Props {
    pub kind: GraphKind,
    pub viewer: Shared<Viewer>,
    pub focus: Focus,
    pub on_select: Callback<Option<Subject>>,
}

impl Props {
    fn diagram(&self) -> Diagram<'_> {
        self.viewer.diagram(self.kind, self.focus)
    }
}

pub enum Message {
    Redraw,
    Press(PointerEvent),
    Move(PointerEvent),
    Release(PointerEvent),
    Leave,
    Wheel(WheelEvent),
    Zoom(f64),
    Fit,
}

#[derive(Default)]
pub struct GraphCanvas {
    viewport: NodeRef,
    canvas: NodeRef,
    scene: Option<Scene>,
    is_drawn: bool,
    /// `None` until the visitor or the run has moved it.
    camera: Option<Camera>,
    to_show: Option<Subject>,
    /// Where the pointer was last while it was down, and whether it has gone far enough to be a
    /// drag.
    drag: Option<(Point, bool)>,
    hover: Option<(Subject, Point)>,
    watches: Option<(SizeWatch, EventListener)>,
}

fn offset(event: &MouseEvent) -> Point {
    (event.offset_x().into(), event.offset_y().into())
}

impl GraphCanvas {
    fn size(&self) -> Point {
        self.viewport.cast().map_or((1.0, 1.0), |viewport| size_of(&viewport))
    }

    fn camera(&self, diagram: &Diagram<'_>) -> Camera {
        self.camera.unwrap_or_else(|| diagram.camera(self.size(), false))
    }

    fn shift(&mut self, diagram: &Diagram<'_>, zoom: (f64, Point), drag: Point) {
        self.camera = Some(diagram.moved(self.camera(diagram), self.size(), zoom, drag));
        self.is_drawn = false;
        self.hover = None;
    }

    fn watch(&self, context: &Context<Self>) -> Option<(SizeWatch, EventListener)> {
        let viewport: HtmlElement = self.viewport.cast()?;
        let on_wheel = context.link().callback(Message::Wheel);
        let wheel = EventListener::new_with_options(
            &viewport,
            "wheel",
            EventListenerOptions::enable_prevent_default(),
            move |event| {
                event.prevent_default();
                event
                    .dyn_ref::<WheelEvent>()
                    .into_iter()
                    .for_each(|wheel| on_wheel.emit(wheel.clone()));
            },
        );
        Some((SizeWatch::new(&viewport, context.link().callback(|()| Message::Redraw))?, wheel))
    }
}

impl Component for GraphCanvas {
    type Message = Message;
    type Properties = Props;

    fn create(context: &Context<Self>) -> Self {
        let props = context.props();
        Self { to_show: props.focus.selection.or(props.diagram().current()), ..Self::default() }
    }

    fn changed(&mut self, context: &Context<Self>, old: &Props) -> bool {
        let focus = context.props().focus;
        let node_count = old.diagram().node_count();
        let diagram = context.props().diagram();
        if diagram.node_count() != node_count {
            self.camera = None;
        }
        self.to_show = if focus.selection == old.focus.selection {
            diagram.current().filter(|_| focus.step != old.focus.step)
        } else {
            focus.selection
        };
        self.is_drawn = false;
        self.hover = None;
        true
    }

    fn update(&mut self, context: &Context<Self>, message: Message) -> bool {
        let on_select = &context.props().on_select;
        let diagram = context.props().diagram();
        let size = self.size();
        let pick = |event: &MouseEvent| self.scene.as_ref()?.pick(offset(event));
        match message {
            Message::Redraw => self.is_drawn = false,
            Message::Press(event) => {
                self.drag = (event.button() == 0).then_some((offset(&event), false));
                self.canvas
                    .cast::<HtmlElement>()
                    .into_iter()
                    .for_each(|canvas| _ = canvas.set_pointer_capture(event.pointer_id()));
            }
            Message::Move(event) => match (self.drag, offset(&event)) {
                (Some((from, is_drag)), to)
                    if is_drag || (to.0 - from.0).hypot(to.1 - from.1) > CLICK_SLACK =>
                {
                    self.drag = Some((to, true));
                    self.shift(&diagram, (1.0, to), (to.0 - from.0, to.1 - from.1));
                }
                _ => {
                    self.hover = pick(&event).map(|subject| {
                        (subject, (event.client_x().into(), event.client_y().into()))
                    })
                }
            },
            Message::Release(event) => {
                let subject = pick(&event);
                self.drag
                    .take()
                    .filter(|(_, is_drag)| !is_drag)
                    .into_iter()
                    .for_each(|_| on_select.emit(subject));
            }
            Message::Leave => {
                self.hover = None;
                self.drag = None;
            }
            Message::Wheel(wheel) => {
                let pixels =
                    if wheel.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { -1.0 } else { -30.0 };
                let across = wheel.delta_x() * pixels;
                let down = wheel.delta_y() * pixels;
                let (factor, drag) = if wheel.ctrl_key() {
                    ((down / 250.0).exp(), (0.0, 0.0))
                } else {
                    (1.0, (across, down))
                };
                self.shift(&diagram, (factor, offset(&wheel)), drag);
            }
            Message::Zoom(factor) => {
                self.shift(&diagram, (factor, (size.0 / 2.0, size.1 / 2.0)), (0.0, 0.0))
            }
            Message::Fit => {
                self.camera = Some(diagram.camera(size, true));
                self.is_drawn = false;
            }
        }
        true
    }

    fn view(&self, context: &Context<Self>) -> Html {
        let props = context.props();
        let link = context.link();
        let viewer = props.viewer.clone();
        let Props { kind, focus, .. } = *props;
        let camera = self.camera;
        let viewport = self.viewport.clone();
        let scene = Callback::from(move |()| {
            let size = size_of(&viewport.cast()?);
            let diagram = viewer.diagram(kind, focus);
            Some(diagram.draw(camera.unwrap_or_else(|| diagram.camera(size, false)), size))
        });
        html! {
            <>
                <PictureMenu
                    label="Graph"
                    {scene}
                    viewer={(props.viewer.clone(), focus.step)}
                    on_select={&props.on_select}
                />
                <div class="viewport" ref={&self.viewport}>
                    <canvas
                        ref={&self.canvas}
                        role="img"
                        aria-label="The graph"
                        class={classes!(self.hover.is_some().then_some("pointing"))}
                        onpointerdown={link.callback(Message::Press)}
                        onpointermove={link.callback(Message::Move)}
                        onpointerup={link.callback(Message::Release)}
                        onpointerleave={link.callback(|_| Message::Leave)}
                    />
                    <div class="zoom">
                        <button
                            id="graph-in"
                            aria-label="Zoom in"
                            title="Zoom in (Ctrl and the wheel)"
                            onclick={link.callback(|_| Message::Zoom(1.6))}
                        >
                            { "+" }
                        </button>
                        <button
                            id="graph-out"
                            aria-label="Zoom out"
                            title="Zoom out"
                            onclick={link.callback(|_| Message::Zoom(0.625))}
                        >
                            { "−" }
                        </button>
                        <button
                            id="graph-fit"
                            title="Show the whole graph"
                            onclick={link.callback(|_| Message::Fit)}
                        >
                            { "Fit" }
                        </button>
                    </div>
                    { for self.hover.map(|(subject, place)| {
                        tooltip(props.viewer.describe(subject, props.focus.step), place)
                    }) }
                </div>
            </>
        }
    }

    fn rendered(&mut self, context: &Context<Self>, is_first: bool) {
        let diagram = context.props().diagram();
        let size = self.size();
        if is_first {
            self.watches = self.watch(context);
        }
        if let Some(canvas) =
            self.canvas.cast().filter(|_| !std::mem::replace(&mut self.is_drawn, true))
        {
            let before = self.camera(&diagram);
            let camera = diagram.showing(before, size, self.to_show.take());
            self.camera = if camera == before { self.camera } else { Some(camera) };
            self.scene = Some(paint(canvas, diagram.draw(camera, size)));
        }
    }
}
