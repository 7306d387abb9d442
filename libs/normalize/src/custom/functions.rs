//! The functions that freeboard adds to CEL.

use crate::limits::EXPRESSION_STEPS;
use cel::{
    Context, ExecutionError, FunctionContext,
    common::{
        ast::operators::{ADD, DIVIDE, MULTIPLY, SUBSTRACT},
        types::{CelBytes, CelDouble, CelInt, CelList, CelMap, CelOptional, CelString},
        value::{CowVal, Val},
    },
};
use freeboard_model::Quantity;
use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

/// The functions that an expression may call.
#[rustfmt::skip]
pub const NAMES: [&str; 25] = [
    "quantity", "sum", "min", "max", "size", "int", "uint", "double", "string", "bool", "bytes", "type", "dyn",
    "contains", "startsWith", "endsWith", "matches", "or", "orValue", "hasValue", "value", "of", "ofNonZeroValue",
    "none", "ceil",
];
/// Those of them whose messages are written here.
pub const OWN: [&str; 5] = ["quantity", "sum", "min", "max", "ceil"];
/// The operators that have a twin here, named with a leading `@`, in which an `int` may meet a `double`.
pub const ARITHMETIC: [&str; 4] = [ADD, SUBSTRACT, MULTIPLY, DIVIDE];
/// Charges a value's size, and returns it.
pub const READ: &str = "@read";
/// Charges a loop's rounds, and returns its range in a fixed order.
pub const RANGE: &str = "@range";

type Outcome<'a, 'v> = Result<CowVal<'a, 'v>, ExecutionError>;
type Function = Box<dyn for<'a, 'v> Fn(&mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> + Send + Sync>;

/// The steps that the running expression has taken.
#[derive(Clone, Default)]
pub struct Meter(Arc<AtomicU64>);

impl Meter {
    pub fn reset(&self) {
        self.0.store(0, Relaxed);
    }

    pub fn is_spent(&self) -> bool {
        self.0.load(Relaxed) > EXPRESSION_STEPS
    }

    /// Once spent, it fails without measuring.
    fn charge(&self, steps: impl FnOnce() -> u64) -> Result<(), ExecutionError> {
        if !self.is_spent() {
            self.0.fetch_add(steps(), Relaxed);
        }
        if self.is_spent() { Err(ExecutionError::function_error(READ, "too many steps")) } else { Ok(()) }
    }
}

/// Adds the functions to a context.
pub fn add_to(context: &mut Context<'_, '_>, meter: &Meter) {
    let mut add = |name: &str, function: Function| {
        context.add_function(name, function).expect("the standard library has no function of this name");
    };
    let (reads, rounds) = (meter.clone(), meter.clone());
    add(READ, Box::new(move |call| read(call, &reads)));
    add(RANGE, Box::new(move |call| range(call, &rounds)));
    add("quantity", Box::new(quantity));
    add("ceil", Box::new(ceil));
    add("sum", Box::new(sum));
    add("min", Box::new(|call| extreme(call, |number, best| number < best)));
    add("max", Box::new(|call| extreme(call, |number, best| number > best)));
    for operator in ARITHMETIC {
        let function: Function = Box::new(move |call| match &call.args[..] {
            [left, right] => calculate(operator, left.as_ref(), right.as_ref()).map(CowVal::Owned),
            _ => Err(call.error("it takes two values")),
        });
        add(&format!("@{operator}"), function);
    }
}

/// The one argument of `f(x)` or `x.f()`.
fn operand<'a, 'v>(call: &mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> {
    let operand = call.this.take().or_else(|| call.args.pop());
    operand.filter(|_| call.args.is_empty()).ok_or_else(|| call.error("it takes one value"))
}

fn size_of(value: &dyn Val) -> u64 {
    let parts = if let Some(list) = value.downcast_ref::<CelList>() {
        list.inner().iter().map(|item| size_of(item.as_ref())).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap>() {
        map.inner().iter().map(|(key, item)| size_of(key.inner()) + size_of(item.as_ref())).sum()
    } else if let Some(optional) = value.downcast_ref::<CelOptional>() {
        optional.option().map_or(0, size_of)
    } else {
        let text = value.downcast_ref::<CelString>().map(|text| text.inner().len());
        text.or_else(|| Some(value.downcast_ref::<CelBytes>()?.inner().len())).unwrap_or(0) as u64 / 16
    };
    1 + parts
}

fn read<'a, 'v>(call: &mut FunctionContext<'a, 'v>, meter: &Meter) -> Outcome<'a, 'v> {
    let value = operand(call)?;
    meter.charge(|| size_of(value.as_ref()))?;
    Ok(value)
}

fn range<'a, 'v>(call: &mut FunctionContext<'a, 'v>, meter: &Meter) -> Outcome<'a, 'v> {
    let steps_a_round = call.args.pop().and_then(|steps| number(steps.as_ref())).unwrap_or(1.0) as u64;
    let range = operand(call)?;
    meter.charge(|| range.as_sizer().map_or(0, |sized| sized.size().inner().unsigned_abs()) * steps_a_round)?;
    let Some(map) = range.downcast_ref::<CelMap>() else { return Ok(range) };
    let mut keys: Vec<_> = map.inner().keys().collect();
    keys.sort();
    let keys: Vec<Box<dyn Val + 'v>> = keys.into_iter().map(|key| key.inner().clone_as_boxed()).collect();
    Ok(CowVal::owned(CelList::from(keys)))
}

fn number(value: &dyn Val) -> Option<f64> {
    let double = value.downcast_ref::<CelDouble>().map(|double| *double.inner());
    double.or_else(|| value.downcast_ref::<CelInt>().map(|int| *int.inner() as f64))
}

/// A field of JSON may hold `2` in one object and `2.5` in the next, so the two types of number mix.
fn calculate<'v>(
    operator: &'static str,
    left: &(dyn Val + 'v),
    right: &(dyn Val + 'v),
) -> Result<Box<dyn Val + 'v>, ExecutionError> {
    if left.get_type() != right.get_type()
        && let (Some(left), Some(right)) = (number(left), number(right))
    {
        return calculate(operator, &CelDouble::from(left), &CelDouble::from(right));
    }
    let result = match operator {
        ADD => left.as_adder().map(|left| left.add(right)),
        SUBSTRACT => left.as_subtractor().map(|left| left.sub(right)),
        MULTIPLY => left.as_multiplier().map(|left| left.mul(right)),
        _ => left.as_divider().map(|left| left.div(right)),
    };
    let types = || [left, right].map(|value| value.get_type().name().to_owned()).into();
    Ok(result.ok_or_else(|| ExecutionError::no_such_overload(operator, types()))??.into_owned())
}

/// A quantity's value in base units, as a `double`.
fn quantity<'a, 'v>(call: &mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> {
    let written = operand(call)?;
    let units = match written.downcast_ref::<CelString>() {
        Some(text) => {
            let millis = text.inner().parse().map(Quantity::millis).map_err(|why| call.error(why))?;
            (millis / 1_000) as f64 + (millis % 1_000) as f64 / 1e3
        }
        None => number(written.as_ref()).ok_or_else(|| call.error("it takes a string or a number"))?,
    };
    Ok(CowVal::owned(CelDouble::from(units)))
}

fn ceil<'a, 'v>(call: &mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> {
    let number = number(operand(call)?.as_ref()).ok_or_else(|| call.error("it takes a number"))?;
    Ok(CowVal::owned(CelDouble::from(number.ceil())))
}

/// The items of a list of numbers.
fn numbers<'a, 'v>(list: &'a (dyn Val + 'v)) -> Option<&'a [Box<dyn Val + 'v>]> {
    let items = list.downcast_ref::<CelList>()?.inner();
    items.iter().all(|item| number(item.as_ref()).is_some()).then_some(items)
}

fn sum<'a, 'v>(call: &mut FunctionContext<'a, 'v>) -> Outcome<'a, 'v> {
    let list = operand(call)?;
    let items = numbers(list.as_ref()).ok_or_else(|| call.error("it takes a list of numbers; see `quantity`"))?;
    let zero: Box<dyn Val + 'v> = Box::new(CelInt::from(0));
    items.iter().try_fold(zero, |sum, item| calculate(ADD, sum.as_ref(), item.as_ref())).map(CowVal::Owned)
}

fn extreme<'a, 'v>(call: &mut FunctionContext<'a, 'v>, beats: fn(Option<f64>, Option<f64>) -> bool) -> Outcome<'a, 'v> {
    let list = operand(call)?;
    let items = numbers(list.as_ref()).unwrap_or_default().iter().map(AsRef::as_ref);
    let best = items.reduce(|best, item| if beats(number(item), number(best)) { item } else { best });
    let best = best.ok_or_else(|| call.error("it takes a list of at least one number"))?;
    Ok(CowVal::Owned(best.clone_as_boxed()))
}
