//! The methods of strings.

use super::builtins::join;
use super::{Args, Entry, function, waiting};
use crate::fault::{Outcome, exception, raise};
use crate::value::Value;
use crate::vm::{Vm, cost};

pub(super) const ENTRIES: &[Entry] = &[
    waiting("str: join", "self, iterable", "", |vm, a| {
        Box::pin(async {
            let items = vm.collect(&a[1]).await?;
            let texts = items.iter().enumerate().map(|(index, item)| {
                item.str().map_err(|_| {
                    exception!(
                        TypeError,
                        "sequence item {index}: expected str instance, {} found",
                        item.type_name()
                    )
                })
            });
            Ok(join(vm, &texts.collect::<Outcome<Vec<&str>>>()?, a[0].str()?)?.into())
        })
    }),
    waiting("str: format", "self, *args, **kwargs", "", |vm, a| {
        Box::pin(async { Ok(vm.fill_template(a[0].str()?, &a.rest, &mut 0).await?.into()) })
    }),
    function("str: upper lower title capitalize", "self", "", recase),
    function("str: strip lstrip rstrip", "self, chars=None", "", |vm, a| {
        let (text, chars) = (text(vm, a)?, a[1].given().map(Value::str).transpose()?);
        let strips = |c: char| chars.map_or(c.is_whitespace(), |chars| chars.contains(c));
        vm.charge(text.len() as u64 * chars.map_or(0, str::len) as u64 / 256)?;
        let text = if a.name() == "rstrip" { text } else { text.trim_start_matches(strips) };
        Ok(if a.name() == "lstrip" { text } else { text.trim_end_matches(strips) }.into())
    }),
    function("str: split rsplit", "self, sep=None, maxsplit=-1", "", split),
    function("str: splitlines", "self", "", |vm, a| strings(vm, text(vm, a)?.lines())),
    function("str: partition rpartition", "self, sep", "", |vm, a| {
        let (text, separator) = (text(vm, a)?, a[1].str()?);
        let (found, missing) = if a.name() == "partition" {
            (text.split_once(separator), [text, "", ""])
        } else {
            (text.rsplit_once(separator), ["", "", text])
        };
        Ok(Value::tuple(
            found
                .map_or(missing, |(before, after)| [before, separator, after])
                .map(Value::from)
                .into(),
        ))
    }),
    function("str: startswith endswith", "self, affix", "", |vm, a| {
        let (text, mut found) = (text(vm, a)?, false);
        for affix in a[1].sequence().unwrap_or_else(|| vec![a[1].clone()]) {
            vm.charge_text(affix.str()?.len())?;
            found |= if a.name() == "startswith" {
                text.starts_with(affix.str()?)
            } else {
                text.ends_with(affix.str()?)
            };
        }
        Ok(found.into())
    }),
    function("str: removeprefix", "self, prefix", "", |vm, a| {
        Ok(text(vm, a)?.strip_prefix(a[1].str()?).map_or(a[0].clone(), Value::from))
    }),
    function("str: removesuffix", "self, suffix", "", |vm, a| {
        Ok(text(vm, a)?.strip_suffix(a[1].str()?).map_or(a[0].clone(), Value::from))
    }),
    function("str: replace", "self, old, new, count=-1", "", |vm, a| {
        let (text, old, new, most) = (text(vm, a)?, a[1].str()?, a[2].str()?, limit(&a[3])?);
        let found = text.matches(old).take(most).count();
        vm.charge(found as u64)?;
        vm.charge_text(found.saturating_mul(new.len()).saturating_add(text.len()))?;
        Ok(text.replacen(old, new, most).into())
    }),
    function("str: count", "self, sub", "", |vm, a| {
        let found = text(vm, a)?.matches(a[1].str()?).count();
        vm.charge(found as u64).map(|()| found.into())
    }),
    function("str: find rfind index", "self, sub, start=0", "", |vm, a| {
        let (text, part, start) = (text(vm, a)?, a[1].str()?, a[2].int_or(0)?);
        let skipped = if start < 0 { start + text.chars().count() as i64 } else { start }
            .clamp(0, text.len() as i64);
        let from = text.char_indices().nth(skipped as usize).map_or(text.len(), |(at, _)| at);
        match if a.name() == "rfind" { text[from..].rfind(part) } else { text[from..].find(part) } {
            Some(at) => Ok(text[..from + at].chars().count().into()),
            None if a.name() == "index" => raise!(ValueError, "substring not found"),
            None => Ok(Value::Int(-1)),
        }
    }),
    function("str: ljust rjust center zfill", "self, width, fillchar=' '", "", pad),
    function("str: isdigit isalpha isalnum isspace isupper islower", "self", "", |vm, a| {
        let text = text(vm, a)?;
        let all = |test: fn(char) -> bool| !text.is_empty() && text.chars().all(test);
        Ok(Value::Bool(match a.name() {
            "isdigit" => all(char::is_numeric),
            "isalpha" => all(char::is_alphabetic),
            "isalnum" => all(char::is_alphanumeric),
            "isspace" => all(char::is_whitespace),
            "isupper" => text.contains(char::is_uppercase) && !text.contains(char::is_lowercase),
            _ => text.contains(char::is_lowercase) && !text.contains(char::is_uppercase),
        }))
    }),
    function("builtins: chr", "code", "", |_, a| {
        match a[0].int()?.try_into().ok().and_then(char::from_u32) {
            Some(character) => Ok(character.to_string().into()),
            None => raise!(ValueError, "chr() arg not in range(0x110000)"),
        }
    }),
    function("builtins: ord", "character", "", |_, a| match a[0].str()?.parse::<char>() {
        Ok(character) => Ok(u64::from(character).into()),
        Err(_) => raise!(TypeError, "ord() expected a character"),
    }),
];

/// The string that a method was called on, charged for one pass over it.
fn text<'a>(vm: &Vm, a: &'a Args) -> Outcome<&'a str> {
    let text = a[0].str()?;
    vm.charge_text(text.len()).map(|()| text)
}

/// A count where a negative one means no limit.
fn limit(value: &Value) -> Outcome<usize> {
    Ok(usize::try_from(value.int_or(-1)?).unwrap_or(usize::MAX))
}

fn strings<'a>(vm: &Vm, parts: impl Iterator<Item = &'a str>) -> Outcome {
    Ok(Value::list(
        parts
            .map(|part| vm.charge(2 * cost::ITEM).map(|()| part.into()))
            .collect::<Outcome<_>>()?,
    ))
}

fn recase(vm: &Vm, a: &Args) -> Outcome {
    let (text, mut recased, mut before) = (text(vm, a)?, String::new(), None::<char>);
    vm.charge(text.len() as u64 / 4)?;
    for character in text.chars() {
        let is_upper = match a.name() {
            "title" => !before.is_some_and(char::is_alphabetic),
            "capitalize" => before.is_none(),
            name => name == "upper",
        };
        if is_upper {
            recased.extend(character.to_uppercase())
        } else {
            recased.extend(character.to_lowercase())
        }
        before = Some(character);
    }
    Ok(recased.into())
}

fn split(vm: &Vm, a: &Args) -> Outcome {
    let (text, mut splits, from_left) = (text(vm, a)?, limit(&a[2])?, a.name() == "split");
    let separator = a[1].given().map(Value::str).transpose()?;
    if separator == Some("") {
        return raise!(ValueError, "empty separator");
    }
    let mut unread = Some(text);
    let parts = std::iter::from_fn(|| {
        let rest = match (unread.take()?, separator, from_left) {
            (rest, Some(_), _) => rest,
            (rest, None, true) => Some(rest.trim_start()).filter(|rest| !rest.is_empty())?,
            (rest, None, false) => Some(rest.trim_end()).filter(|rest| !rest.is_empty())?,
        };
        let halves = match (separator, from_left) {
            _ if splits == 0 => None,
            (Some(separator), true) => rest.split_once(separator),
            (None, true) => rest.split_once(char::is_whitespace),
            (Some(separator), false) => {
                rest.rsplit_once(separator).map(|(before, after)| (after, before))
            }
            (None, false) => {
                rest.rsplit_once(char::is_whitespace).map(|(before, after)| (after, before))
            }
        };
        (splits, unread) = (splits.saturating_sub(1), halves.map(|(_, rest)| rest));
        Some(halves.map_or(rest, |(part, _)| part))
    });
    let parts = strings(vm, parts)?;
    if let (Value::List(list), false) = (&parts, from_left) {
        list.items.borrow_mut().reverse();
    }
    Ok(parts)
}

fn pad(vm: &Vm, a: &Args) -> Outcome {
    let (text, width) = (text(vm, a)?, usize::try_from(a[1].int()?.max(0)).unwrap_or(usize::MAX));
    let fill = if a.name() == "zfill" { "0" } else { a[2].given().map_or(Ok(" "), Value::str)? };
    if fill.chars().count() != 1 {
        return raise!(TypeError, "The fill character must be exactly one character long");
    }
    vm.charge_text(width.saturating_mul(fill.len()))?;
    let room = width.saturating_sub(text.chars().count());
    let before = match a.name() {
        "ljust" => 0,
        "center" => room / 2 + (room & width & 1),
        _ => room,
    };
    let (sign, body) =
        text.split_at(usize::from(a.name() == "zfill" && text.starts_with(['-', '+'])));
    Ok([sign, &fill.repeat(before), body, &fill.repeat(room - before)].concat().into())
}
