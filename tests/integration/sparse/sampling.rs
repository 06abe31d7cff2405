//! A draw depends only on the seed and on ids, so that shards of a graph can be sampled apart.

use graphmill::sparse::{Coo, Labor, Sampling, Sorted, Weights};

use super::{Random, entries, wide};

#[test]
fn a_shard_with_global_ids_picks_what_the_whole_matrix_does() {
    let mut random = Random::new(4);
    let whole = random.matrix::<i64>([60, 500], 5000);
    let weights = random.tensor(&[5000], f32::from).into_values().into_vec().unwrap();

    // The shard numbers its rows and its edges from 0, and has only its own weights.
    let band = whole.slice_row_range(20..60).unwrap();
    let shard = Coo::new(band.shape(), band.row(), band.col()).unwrap();
    let (rows, edges) = (Vec::from_iter(20..60), wide(band.data().unwrap()));
    let own = Weights::new(Vec::from_iter(edges.iter().map(|&id| weights[id as usize])));
    let all = Weights::new(weights);

    for (replace, weighted) in [(false, false), (false, true), (true, false), (true, true)] {
        let how = Sampling::new(9).replace(replace);
        let everywhere =
            whole.sample_rows(Vec::from_iter(0..60), 4, weighted.then_some(&all), &how);
        let expected = entries(&everywhere.unwrap()).into_iter().filter(|pick| pick[0] >= 20);
        let how = how.global_ids(&rows[..], &edges[..]);
        let found = shard.sample_rows(Vec::from_iter(0..40), 4, weighted.then_some(&own), &how);
        let global = |[row, col, id]: [i64; 3]| [row + 20, col, edges[id as usize]];
        let found: Vec<_> = entries(&found.unwrap()).into_iter().map(global).collect();
        assert_eq!(found.len(), 40 * 4);
        assert!(found.into_iter().eq(expected), "replace {replace}, weighted {weighted}");
    }
}

#[test]
fn picks_without_replacement_depend_on_the_seed_and_not_on_storage_order() {
    let m = Random::new(5).matrix::<i32>([10, 500], 2000);
    let picks = |m: &Coo<i32>, seed| {
        let mut picks = entries(&m.sample_rows([9, 3], 5, None, &Sampling::new(seed)).unwrap());
        picks.sort_unstable();
        picks
    };
    assert_eq!(picks(&m, 1), picks(&m.sort(Sorted::ByRowAndCol).unwrap(), 1));
    assert_ne!(picks(&m, 1), picks(&m, 2));
}

#[test]
fn labor_without_a_seed_draws_afresh() {
    let m = Random::new(6).matrix::<i32>([1, 5000], 2000);
    let sample = || m.sample_labor([0], 1000, None, &Labor::default()).unwrap();
    assert!(sample() != sample());
}
