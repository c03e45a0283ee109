//! MT19937, the generator behind `random`. The crates that have it keep its state private, and
//! `random.getstate()` must give that state.

use crate::fault::Outcome;
use crate::native::NativeClass;
use crate::value::{Class, Object, Payload, Tuple, Value, numbers};
use crate::vm::Vm;
use crate::{natives, raise};
use num_bigint::{BigInt, BigUint};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

const WORDS: usize = 624;
const MIDDLE: usize = 397;

pub(super) static TWISTER: NativeClass = NativeClass::new("_native", "Twister", &[MEMBERS]);

struct Twister {
    words: RefCell<Vec<u32>>,
    used: Cell<usize>,
}

impl Payload for Twister {
    fn class() -> &'static NativeClass {
        &TWISTER
    }
}

fn scrambled(word: u32, factor: u32) -> u32 {
    (word ^ (word >> 30)).wrapping_mul(factor)
}

impl Twister {
    /// Matsumoto and Nishimura's seeding from an array, which must not be empty.
    fn new(key: &[u32]) -> Self {
        let mut words = vec![19_650_218; WORDS];
        for at in 1..WORDS {
            words[at] = scrambled(words[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        let keyed_steps = WORDS.max(key.len());
        for step in 0..keyed_steps + WORDS - 1 {
            let at = 1 + step % (WORDS - 1);
            let (factor, addend) = match step % key.len() {
                part if step < keyed_steps => (1_664_525, key[part].wrapping_add(part as u32)),
                _ => (1_566_083_941, (at as u32).wrapping_neg()),
            };
            words[at] = (words[at] ^ scrambled(words[at - 1], factor)).wrapping_add(addend);
            if at == WORDS - 1 {
                words[0] = words[at];
            }
        }
        words[0] = 1 << 31;
        Self { words: RefCell::new(words), used: Cell::new(WORDS) }
    }

    fn twist(&self) {
        let mut words = self.words.borrow_mut();
        for at in 0..WORDS {
            let joined = (words[at] & 0x8000_0000) | (words[(at + 1) % WORDS] & 0x7fff_ffff);
            words[at] = words[(at + MIDDLE) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        }
        self.used.set(0);
    }

    /// The top `count` bits, from 1 to 32, of the next word.
    fn next(&self, count: u64) -> u32 {
        if self.used.get() == WORDS {
            self.twist();
        }
        let mut word = self.words.borrow()[self.used.replace(self.used.get() + 1)];
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        (word ^ (word >> 18)) >> (32 - count)
    }
}

natives!(
    const MEMBERS: Natives;

    fn __new__(vm: &Vm, class: Rc<Class>, seed: BigInt) -> Outcome {
        vm.charge(WORDS as u64)?;
        let mut key = seed.magnitude().to_u32_digits();
        key.resize(key.len().max(1), 0);
        Ok(Object::with_payload(class, Twister::new(&key)).into())
    }

    fn random(_: &Vm, this: &Twister) -> Outcome<f64> {
        let high = u64::from(this.next(27));
        Ok((high << 26 | u64::from(this.next(26))) as f64 / (1u64 << 53) as f64)
    }

    fn bits(vm: &Vm, this: &Twister, count: i64) -> Outcome {
        let Ok(count) = u64::try_from(count) else {
            return raise!(ValueError, "number of bits must be non-negative");
        };
        vm.charge_items(count / 32)?;
        let words = (0..count).step_by(32).map(|done| this.next((count - done).min(32)));
        numbers::bounded(BigUint::new(words.collect()).into())
    }

    fn state(vm: &Vm, this: &Twister) -> Outcome {
        vm.charge_items(WORDS as u64)?;
        let words = this.words.borrow();
        Ok(Value::tuple(
            words.iter().map(|&it| it.into()).chain([this.used.get().into()]).collect(),
        ))
    }

    fn restore(vm: &Vm, this: &Twister, state: &Rc<Tuple>) -> Outcome<()> {
        vm.charge_items(state.items.len() as u64)?;
        let words = state.items.iter().map(|word| Ok(word.int()? as u32));
        let mut words = words.collect::<Outcome<Vec<u32>>>()?;
        match words.pop().map(|used| used as usize) {
            Some(used @ ..=WORDS) if words.len() == WORDS => this.used.set(used),
            _ => return raise!(ValueError, "state vector is the wrong size"),
        }
        this.words.replace(words);
        Ok(())
    }
);
