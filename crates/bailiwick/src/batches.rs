//! The API takes a batch whole or not at all, but one item that it refuses must not hold back the others.

use anyhow::Result;
use bailiwick_model::Code;

use crate::client::code_of;

/// Sends a batch, and halves it for as long as `send` answers with a reason for refusing it. Returns each item that
/// was refused by itself, with that reason.
pub fn sift<'a, T, Why>(
    batch: &'a [T],
    send: &mut impl FnMut(&'a [T]) -> Result<Result<(), Why>>,
) -> Result<Vec<(&'a T, Why)>> {
    let mut refused = Vec::new();
    let mut waiting = Vec::from_iter((!batch.is_empty()).then_some(batch));
    while let Some(batch) = waiting.pop() {
        match (send(batch)?, batch) {
            (Ok(()), _) => {}
            (Err(why), [item]) => refused.push((item, why)),
            (Err(_), _) => waiting.extend(batch.chunks(batch.len().div_ceil(2)).rev()),
        }
    }
    Ok(refused)
}

/// The refusals that one item can cause.
pub const FAULT_OF_INPUT: &[Code] = &[Code::Invalid, Code::TooLarge];

/// Tells a refusal with one of these codes, which is the inner error, from a failure that ends the run.
pub fn refusable<T>(codes: &[Code], answer: Result<T>) -> Result<Result<T>> {
    match answer {
        Err(error) if !code_of(&error).is_some_and(|code| codes.contains(&code)) => Err(error),
        answer => Ok(answer),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_item_is_taken_once_or_refused_by_itself_in_order() {
        let (items, mut taken) = (Vec::from_iter(0..11), Vec::new());
        let refused = sift(&items, &mut |batch| {
            let bad = batch.iter().find(|item| *item % 5 == 0);
            taken.extend(batch.iter().filter(|_| bad.is_none()).copied());
            Ok(bad.map_or(Ok(()), |item| Err(item * 10)))
        });
        assert_eq!(refused.unwrap(), [(&0, 0), (&5, 50), (&10, 100)]);
        assert_eq!(taken, [1, 2, 3, 4, 6, 7, 8, 9]);
    }
}
