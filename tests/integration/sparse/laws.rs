//! The operators on the CPU, against their laws and against models too simple to be wrong.

use std::collections::{BTreeMap, HashMap};

use graphmill::sparse::{self, BinaryOp, Coo, Csr, On, Reduce, Sorted, Tensor, Weights};

use super::{CPU_SIZES, Random, entries, narrow, on_threads, wide};

/// Checks matrices of every size: crowded, sparse, and too wide for a pair to fit one word.
fn for_all(check: impl Fn(&Coo<i64>, &mut Random) -> sparse::Result<()> + Sync) {
    on_threads(3, || {
        for (nnz, turn) in CPU_SIZES.into_iter().flat_map(|nnz| [(nnz, 0), (nnz, 1 + nnz % 2)]) {
            let shape = [[300, 200], [1 << 30, 1 << 31], [1 << 62, 1 << 45]][turn];
            let mut random = Random::new(nnz);
            check(&random.matrix(shape, nnz), &mut random).unwrap();
        }
    });
}

#[test]
fn transposing_twice_saving_and_taking_apart_change_nothing() {
    for_all(|m, _| {
        assert!(m.transpose().transpose() == *m);
        assert!(Coo::from_parts(m.clone().into_parts())? == *m);
        let mut bytes = Vec::new();
        m.save(&mut bytes)?;
        bytes.push(42);
        let mut rest = &bytes[..];
        assert!(Coo::load(&mut rest)? == *m && rest == [42]);
        Ok(())
    });
}

#[test]
fn sorts_are_stable_and_leave_clones_alone() {
    for_all(|m, _| {
        for (by, fields) in [(Sorted::ByRow, 1), (Sorted::ByRowAndCol, 2)] {
            let (mut sorted, before) = (m.clone(), entries(m));
            sorted.sort_in_place(by)?;
            let mut expected = before.clone();
            expected.sort_by(|a, b| a[..fields].cmp(&b[..fields]));
            assert!(entries(&sorted) == expected && entries(m) == before);
            assert!(sorted.sorted() == by && sorted.is_sorted()? >= by);
        }
        Ok(())
    });
}

#[test]
fn merges_and_queries_agree_with_a_map() {
    for_all(|m, random| {
        let mut ids = BTreeMap::<_, Vec<i64>>::new();
        entries(m).into_iter().for_each(|[r, c, id]| ids.entry([r, c]).or_default().push(id));
        let simple = m.to_simple()?;
        let (merged, edge_map) = (entries(&simple.matrix), wide(&simple.edge_map));
        assert!(merged.iter().map(|entry| &entry[..2]).eq(ids.keys()));
        assert!(wide(&simple.counts).into_iter().eq(ids.values().map(|all| all.len() as i64)));
        assert!(entries(m).iter().all(|e| merged[edge_map[e[2] as usize] as usize][..2] == e[..2]));
        assert_eq!(m.has_duplicate()?, ids.len() < m.nnz());

        // Every other query is an entry, and the rest pair a row with the column of another.
        let (rows, mut cols) = (wide(m.row()), wide(m.col()));
        (1..cols.len()).step_by(2).for_each(|i| cols[i] = cols[random.below(i)]);
        let first = |(&r, &c): (&i64, &i64)| ids.get(&[r, c]).map_or(-1, |all| all[0]);
        let expected: Vec<_> = rows.iter().zip(&cols).map(first).collect();
        for m in [m, &m.sort(Sorted::ByRowAndCol)?] {
            assert!(m.get_data(&rows[..], &cols[..])? == expected[..]);
            if let Some((&[row, col], all)) = ids.iter().max_by_key(|(_, all)| all.len()) {
                assert_eq!(m.get_all_data(row, col)?, all[..]);
            }
        }
        Ok(())
    });
}

#[test]
fn slices_are_filters_and_top_k_is_a_sort() {
    for_all(|m, random| {
        let rows = random.rows(m);
        let places: HashMap<i64, i64> = rows.iter().copied().zip(0..).collect();
        let renumber = |[row, col, id]: [i64; 3]| Some([*places.get(&row)?, col, id]);
        let mut slice: Vec<_> = entries(m).into_iter().filter_map(renumber).collect();
        assert!(entries(&m.slice_rows(&rows[..])?) == slice);

        let weights = random.tensor(&[m.nnz()], |n| i64::from(n as i8 - 32) << 58).into_values();
        let weight = weights.to_vec()?;
        slice.sort_by_key(|entry| (entry[0], !weight[entry[2] as usize]));
        let best = slice.chunk_by(|a, b| a[0] == b[0]).flat_map(|row| row.iter().take(3));
        let best: Vec<_> = best.map(|&[place, col, id]| [rows[place as usize], col, id]).collect();
        assert!(entries(&m.top_k(&rows[..], 3, Some(&Weights::new(weights)), false)?) == best);

        let even: Vec<i64> = (0..=m.nnz() as i64).map(|half| 2 * half).collect();
        let odd = entries(m).into_iter().filter(|entry| entry[2] % 2 == 1);
        assert!(entries(&m.remove(even)?).into_iter().eq(odd));
        Ok(())
    });
}

#[test]
fn a_split_undoes_a_disjoint_union_and_csr_keeps_the_entries() {
    let mut random = Random::new(1);
    let parts = CPU_SIZES.map(|nnz| random.matrix::<i32>([nnz / 3 + 1, 77], nnz));
    let offsets = |size: fn(&Coo<i32>) -> usize| -> Vec<usize> {
        (0..=parts.len()).map(|end| parts[..end].iter().map(size).sum()).collect()
    };
    let whole = on_threads(3, || Coo::disjoint_union(&parts)).unwrap();
    let (rows, cols) = (offsets(|m| m.shape()[0]), offsets(|m| m.shape()[1]));
    assert!(whole.disjoint_partition(&offsets(Coo::nnz), &rows, &cols).unwrap() == parts);

    let (csr, mut bytes) = (whole.to_csr().unwrap(), Vec::new());
    assert!(csr.to_coo().unwrap() == whole.sort(Sorted::ByRow).unwrap());
    csr.save(&mut bytes).unwrap();
    assert!(Csr::load(&bytes[..]).unwrap() == csr);
}

#[test]
fn a_line_graph_has_every_path_of_two_edges() {
    let m = Random::new(2).matrix::<i32>([20, 30], 1500);
    let all = entries(&m);
    for backtracking in [false, true] {
        let pairs = all.iter().flat_map(|a| all.iter().map(move |b| (a, b)));
        let paths = pairs.filter(|(a, b)| a != b && a[1] == b[0] && (backtracking || a[0] != b[1]));
        let found = entries(&on_threads(3, || m.line_graph(backtracking)).unwrap());
        assert!(found.len() > 40_000);
        assert!(found.iter().map(|e| [e[0], e[1]]).eq(paths.map(|(a, b)| [a[2], b[2]])));
    }
}

#[test]
fn products_equal_dense_ones() {
    const NODES: usize = 40;
    for (nnz, width) in CPU_SIZES.into_iter().zip([3, 2100, 1, 9, 1, 17, 4]) {
        // Small integers, so that every order of addition gives the same sum.
        let mut random = Random::new(nnz);
        let m = random.matrix::<i32>([NODES; 2], nnz);
        let (x, w) = (random.tensor(&[NODES, width], f64::from), random.tensor(&[nnz], f64::from));
        let (features, weights) = (x.values().to_vec().unwrap(), w.values().to_vec().unwrap());
        let features: Vec<_> = features.chunks(width).collect();
        let (mut dense, mut dots) = ([[0.0; NODES]; NODES], vec![0.0; nnz]);
        for [row, col, id] in entries(&m).into_iter().map(|entry| entry.map(|i| i as usize)) {
            dense[row][col] += weights[id];
            dots[id] = features[row].iter().zip(features[col]).map(|(a, b)| a * b).sum();
        }
        let cell =
            |i: usize| (0..NODES).map(|r| dense[r][i / width] * features[r][i % width]).sum();
        let product: Vec<f64> = (0..NODES * width).map(cell).collect();
        on_threads(3, || {
            let sums = m.spmm(BinaryOp::Mul(&x, &w), Reduce::Sum).unwrap().out;
            assert!(*sums.values() == product[..], "{nnz} entries");
            let scores = m.sddmm(BinaryOp::Dot(On::Row(&x), On::Col(&x))).unwrap();
            assert!(*scores.values() == dots[..], "{nnz} entries");
        });
    }
}

#[test]
fn unflatten_undoes_flatten_at_every_rank() {
    let mut random = Random::new(3);
    for (rank, len) in (1..=9).zip(CPU_SIZES.into_iter().cycle()) {
        let dims: Vec<_> = (0..rank).map(|_| 1 + random.below(10)).collect();
        let coords: Vec<_> =
            dims.iter().map(|&dim| narrow::<i32>(&random.skewed(len, dim))).collect();
        let keys = sparse::flatten(&coords, &dims, rank).unwrap();
        assert!(sparse::unflatten(keys, &dims, rank).unwrap() == coords, "{dims:?}");
    }
}

#[test]
fn reindexing_is_its_three_steps_and_numbers_by_first_occurrence() {
    for len in CPU_SIZES.into_iter().chain([900_000]) {
        let mut random = Random::new(len);
        let nodes = random.permutation(50);
        let lists = [len / 3, len - len / 3].map(|len| random.skewed(len, 1 << 18));
        let (mut counts, mut dst) = ([vec![0; 50], vec![0; 50]], Vec::new());
        for (list, counts) in lists.iter().zip(&mut counts) {
            let mut owners = random.skewed(list.len(), 50);
            owners.sort_unstable();
            owners.iter().for_each(|&owner| counts[owner as usize] += 1);
            dst.extend(owners);
        }
        let (ids, mut numbers) = ([&nodes[..], &lists[0], &lists[1]].concat(), HashMap::new());
        let mut distinct = Vec::new();
        for &id in &ids {
            numbers.entry(id).or_insert_with(|| (distinct.len() as i64, distinct.push(id)).0);
        }
        let src: Vec<i64> = ids[50..].iter().map(|id| numbers[id]).collect();

        let (lists, counts) = (lists.map(Into::into), counts.map(Into::into));
        on_threads(3, || {
            let block = sparse::reindex(nodes, &lists, &counts).unwrap();
            assert!(block.nodes == distinct[..] && block.src == src[..] && block.dst == dst[..]);
            let (unique, map) = sparse::unique_in_order(&ids[..]).unwrap();
            assert!(unique == block.nodes);
            assert!(sparse::relabel(&ids[50..], &map).unwrap() == block.src);
            assert!(sparse::expand_counts(&counts).unwrap() == block.dst);
        });
    }
}

#[test]
fn hashing_keeps_sequence_offsets() {
    let x = Tensor::new([3, 2], [1, 2, 3, 4, 1, 2]).unwrap();
    for wrong in [&[][..], &[1, 3], &[0, 2], &[0, 2, 1, 3]] {
        assert!(x.clone().with_sequence_offsets(wrong).is_err(), "{wrong:?}");
    }
    let hashed = sparse::hash_rows(&x.clone().with_sequence_offsets([0, 0, 3]).unwrap(), 2, 999);
    assert_eq!(hashed.unwrap().sequence_offsets(), Some(&[0, 0, 3][..]));
    assert_eq!(sparse::hash_rows(&x, 2, 999).unwrap().sequence_offsets(), None);
}
