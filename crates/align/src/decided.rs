//! What reviewers have already settled.

use foldhash::HashSet;

use crate::{Ends, Error, Options};

pub struct Decided {
    pub approved: HashSet<Ends>,
    rejected: HashSet<Ends>,
    taken: [Vec<bool>; 2],
}

impl Decided {
    pub fn new(sizes: [usize; 2], options: &Options) -> Result<Self, Error> {
        let node = |node, size| if node < size { Ok(node as u32) } else { Err(Error::NoSuchNode(node)) };
        let checked = |pairs: &[(usize, usize)]| -> Result<HashSet<Ends>, Error> {
            pairs.iter().map(|&(a, b)| Ok([node(a, sizes[0])?, node(b, sizes[1])?])).collect()
        };
        let (approved, mut taken) = (checked(&options.approved)?, sizes.map(|size| vec![false; size]));
        for &[a, b] in &approved {
            (taken[0][a as usize], taken[1][b as usize]) = (true, true);
        }
        Ok(Self { approved, rejected: checked(&options.rejected)?, taken })
    }

    /// Whether the pair is a match, if that is settled.
    pub fn verdict(&self, pair @ [a, b]: Ends) -> Option<bool> {
        if self.taken[0][a as usize] || self.taken[1][b as usize] {
            Some(self.approved.contains(&pair))
        } else {
            self.rejected.contains(&pair).then_some(false)
        }
    }
}
