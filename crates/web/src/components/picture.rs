//! A scene on a canvas that fills its panel, sharply.

use gloo_events::EventListener;
use millpond_views::Scene;
use plotters_canvas::CanvasBackend;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{HtmlCanvasElement, HtmlElement, ResizeObserver};
use yew::prelude::*;

/// Calls back whenever an element's size or the density of pixels may have changed, until it is dropped.
pub struct SizeWatch {
    observer: ResizeObserver,
    _callbacks: (Closure<dyn Fn()>, EventListener),
}

impl SizeWatch {
    pub fn new(element: &HtmlElement, on_change: Callback<()>) -> Option<Self> {
        let on_resize = on_change.clone();
        let closure = Closure::<dyn Fn()>::new(move || on_resize.emit(()));
        let observer = ResizeObserver::new(closure.as_ref().unchecked_ref()).ok()?;
        observer.observe(element);
        let zoom = EventListener::new(&crate::window(), "resize", move |_| on_change.emit(()));
        Some(Self { observer, _callbacks: (closure, zoom) })
    }
}

impl Drop for SizeWatch {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

pub fn size_of(viewport: &HtmlElement) -> (f64, f64) {
    (viewport.client_width().into(), viewport.client_height().into())
}

pub fn paint(canvas: HtmlCanvasElement, scene: &Scene, size: (f64, f64)) -> Option<()> {
    let scale = crate::window().device_pixel_ratio();
    let pixels = ((size.0 * scale).round() as u32, (size.1 * scale).round() as u32);
    if (canvas.width(), canvas.height()) != pixels {
        canvas.set_width(pixels.0);
        canvas.set_height(pixels.1);
    }
    canvas.style().set_css_text(&format!("width:{}px;height:{}px", size.0, size.1));
    scene.draw(&mut CanvasBackend::with_canvas_object(canvas)?, scale).ok()
}

/// Beside a point of the screen.
pub fn tooltip(text: String, (x, y): (f64, f64)) -> Html {
    let place = format!("left:min({}px, 100vw - 350px);top:{}px", x + 12.0, y + 16.0);
    html! { <div class="tooltip" role="tooltip" style={place}>{ text }</div> }
}

#[derive(Properties, PartialEq)]
pub struct Props {
    pub label: AttrValue,
    /// Makes the scene for a size.
    pub draw: Callback<(f64, f64), Scene>,
}

#[function_component]
pub fn Picture(Props { label, draw }: &Props) -> Html {
    let (viewport, canvas) = (use_node_ref(), use_node_ref());
    use_effect_with((viewport.clone(), canvas.clone(), draw.clone()), |(viewport, canvas, draw)| {
        let watch =
            viewport.cast::<HtmlElement>().zip(canvas.cast::<HtmlCanvasElement>()).and_then(|(viewport, canvas)| {
                let (measured, draw) = (viewport.clone(), draw.clone());
                // An observer reports once as soon as it starts.
                let redraw = move |()| _ = paint(canvas.clone(), &draw.emit(size_of(&measured)), size_of(&measured));
                SizeWatch::new(&viewport, redraw.into())
            });
        move || drop(watch)
    });
    html! { <div class="viewport" ref={viewport}><canvas ref={canvas} role="img" aria-label={label} /></div> }
}
