//! `AND` and `OR` over tests of any kind.

/// What a filter makes of a row. `AND` gives the least of some, and `OR` the greatest, so a value
/// that cannot be read spoils a row only if the answer depends on it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    No,
    Unreadable,
    Yes,
}

impl From<bool> for Verdict {
    #[inline]
    fn from(holds: bool) -> Verdict {
        if holds { Verdict::Yes } else { Verdict::No }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Logic<T> {
    /// `AND` if it is true of no parts at all, and else `OR`.
    Joined {
        is_all: bool,
        parts: Vec<Logic<T>>,
    },
    Test(T),
}

impl<T> Logic<T> {
    pub fn constant(holds: bool) -> Logic<T> {
        Logic::Joined { is_all: holds, parts: Vec::new() }
    }

    /// `AND` or `OR`, without the parts that cannot matter.
    pub fn join(is_all: bool, mut parts: Vec<Logic<T>>) -> Logic<T> {
        if parts.iter().any(|part| part.is_constant(!is_all)) {
            return Logic::constant(!is_all);
        }
        parts.retain(|part| !part.is_constant(is_all));
        if parts.len() == 1 { parts.remove(0) } else { Logic::Joined { is_all, parts } }
    }

    pub fn is_constant(&self, holds: bool) -> bool {
        matches!(self, Logic::Joined { is_all, parts } if *is_all == holds && parts.is_empty())
    }

    pub fn tests(&self) -> Vec<&T> {
        match self {
            Logic::Joined { parts, .. } => parts.iter().flat_map(Logic::tests).collect(),
            Logic::Test(test) => vec![test],
        }
    }

    /// With what `replace` makes of each test.
    pub fn map<U, E>(
        &self,
        replace: &mut impl FnMut(&T) -> Result<Logic<U>, E>,
    ) -> Result<Logic<U>, E> {
        match self {
            Logic::Test(test) => replace(test),
            Logic::Joined { is_all, parts } => {
                let parts = parts.iter().map(|part| part.map(replace));
                Ok(Logic::join(*is_all, parts.collect::<Result<_, E>>()?))
            }
        }
    }

    /// Sets the `verdicts` on some rows. `judge` sets those of one test.
    pub fn judge<V>(&self, verdicts: &mut V, judge: &mut impl FnMut(&T, &mut V))
    where
        V: AsMut<[Verdict]> + Clone,
    {
        let (is_all, parts) = match self {
            Logic::Test(test) => return judge(test, verdicts),
            Logic::Joined { is_all, parts } => (*is_all, parts),
        };
        verdicts.as_mut().fill(is_all.into());
        let mut more = verdicts.clone();
        for part in parts {
            part.judge(&mut more, judge);
            for (verdict, &mut other) in verdicts.as_mut().iter_mut().zip(more.as_mut()) {
                *verdict = if is_all { other.min(*verdict) } else { other.max(*verdict) };
            }
        }
    }
}
