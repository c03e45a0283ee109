//! Handing the visitor a file.

use wasm_bindgen::JsCast;
use web_sys::{Blob, HtmlAnchorElement, Url};

pub fn blob(content: &[u8]) -> Option<Blob> {
    Blob::new_with_u8_array_sequence(&js_sys::Array::of1(&js_sys::Uint8Array::from(content))).ok()
}

pub fn download_from(name: &str, url: &str) -> Option<()> {
    let link: HtmlAnchorElement = crate::document().create_element("a").ok()?.unchecked_into();
    link.set_href(url);
    link.set_download(name);
    link.click();
    Some(())
}

pub fn download(name: &str, content: &[u8]) -> Option<()> {
    let url = Url::create_object_url_with_blob(&blob(content)?).ok()?;
    download_from(name, &url)?;
    Url::revoke_object_url(&url).ok()
}
