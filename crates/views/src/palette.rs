//! Colours. No meaning rests on them alone: every state also has a pattern or a word.

use plotters::style::RGBColor;

pub(crate) const PAPER: RGBColor = RGBColor(255, 255, 255);
pub(crate) const INK: RGBColor = RGBColor(26, 36, 48);
pub(crate) const MUTED: RGBColor = RGBColor(88, 102, 118);
pub(crate) const RULE: RGBColor = RGBColor(170, 181, 193);
pub(crate) const CACHED: RGBColor = RGBColor(229, 234, 240);
pub(crate) const WASH: RGBColor = RGBColor(245, 247, 250);
pub(crate) const ACCENT: RGBColor = RGBColor(11, 110, 130);
pub(crate) const SELECTED: RGBColor = RGBColor(109, 40, 217);
pub(crate) const DANGER: RGBColor = RGBColor(190, 30, 45);
/// For what belongs to no tensor.
pub(crate) const NEUTRAL: RGBColor = RGBColor(176, 188, 202);

/// Light enough to carry dark text.
pub(crate) const TENSORS: [RGBColor; 10] = [
    RGBColor(110, 181, 236),
    RGBColor(246, 176, 84),
    RGBColor(104, 203, 160),
    RGBColor(233, 148, 190),
    RGBColor(226, 214, 92),
    RGBColor(178, 162, 236),
    RGBColor(96, 208, 214),
    RGBColor(243, 148, 124),
    RGBColor(170, 208, 112),
    RGBColor(208, 176, 146),
];

/// Keeps `strength` of a colour, and makes the rest white.
pub(crate) fn tint(RGBColor(red, green, blue): RGBColor, strength: f64) -> RGBColor {
    let mix = |channel: u8| (255.0 - (255.0 - f64::from(channel)) * strength) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

pub(crate) fn shade(RGBColor(red, green, blue): RGBColor) -> RGBColor {
    let mix = |channel: u8| (f64::from(channel) * 0.62) as u8;
    RGBColor(mix(red), mix(green), mix(blue))
}

/// Turns the brightness over and keeps the hue, so that contrasts survive. White becomes the dark
/// theme's paper.
pub(crate) fn for_dark_page(RGBColor(red, green, blue): RGBColor) -> RGBColor {
    let brightness = 0.3 * f64::from(red) + 0.59 * f64::from(green) + 0.11 * f64::from(blue);
    let shift = (255.0 - brightness * 228.0 / 255.0) - brightness;
    let turned = |channel: u8, cast: f64| (f64::from(channel) + shift + cast).round() as u8;
    RGBColor(turned(red, -4.0), turned(green, 0.0), turned(blue, 7.0))
}
