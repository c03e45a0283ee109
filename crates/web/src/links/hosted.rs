//! A lesson's file on the site that serves the page. The last copy is kept, for when there is no
//! network.

use super::address;
use crate::window;
use js_sys::{Promise, Uint8Array};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::{Cache, Response, Url};

const CACHE: &str = "millpond-lessons";

async fn outcome<T: JsCast>(promise: Promise) -> Option<T> {
    JsFuture::from(promise).await.ok()?.dyn_into().ok()
}

/// A page that is not served securely has none, and does not work offline.
async fn cache() -> Option<Cache> {
    outcome(window().caches().ok().filter(|caches| !caches.is_undefined())?.open(CACHE)).await
}

async fn keep(url: &str, response: &Response) -> Option<()> {
    JsFuture::from(cache().await?.put_with_str(url, &response.clone().ok()?)).await.ok().map(drop)
}

async fn bytes_at(url: &str) -> Option<Vec<u8>> {
    let response: Response = match outcome::<Response>(window().fetch_with_str(url)).await {
        Some(fresh) if fresh.ok() => {
            keep(url, &fresh).await;
            fresh
        }
        // The site says that there is no such lesson, or none for this visitor.
        Some(refusal) if refusal.status() < 500 => return None,
        _ => outcome(cache().await?.match_with_str(url)).await?,
    };
    Some(Uint8Array::new(&JsFuture::from(response.array_buffer().ok()?).await.ok()?).to_vec())
}

pub async fn fetch_lesson(path: &str) -> Result<Vec<u8>, &'static str> {
    let url = Url::new_with_base(path, &address(""))
        .ok()
        .filter(|url| Ok(url.origin()) == window().location().origin());
    let url = url.ok_or(
        "is on another site, and Millpond fetches only from its own. Save it, and use Open",
    )?;
    bytes_at(&url.href()).await.ok_or("could not be fetched")
}
