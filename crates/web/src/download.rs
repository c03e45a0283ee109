//! Handing the visitor a file or a text.

use wasm_bindgen::JsCast;
use web_sys::{Blob, HtmlAnchorElement, Url};

pub fn blob(content: &[u8]) -> Option<Blob> {
    Blob::new_with_u8_array_sequence(&js_sys::Array::of1(&js_sys::Uint8Array::from(content))).ok()
}

/// Says whether it could. A page that is not served securely has no clipboard, so what is copied is also shown.
pub fn copy(text: &str) -> bool {
    let clipboard = Some(crate::window().navigator().clipboard()).filter(|clipboard| !clipboard.is_undefined());
    clipboard.map(|clipboard| clipboard.write_text(text)).is_some()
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
