//! A Merkle tree over files, so that one root commits to all and a short proof shows one of them.

use evolve_base::text::sha256;
use serde::Serialize;

/// A sibling's hash on the way from a leaf to the root.
#[derive(Debug, Clone, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Left(String),
    Right(String),
}

/// The prefixes keep a leaf from passing for a node.
pub fn leaf(path: &str, hash: &str) -> String {
    sha256(format!("leaf {hash} {path}"))
}

fn node(left: &str, right: &str) -> String {
    sha256(format!("node {left} {right}"))
}

pub fn root(leaves: &[String]) -> String {
    match leaves {
        [] => sha256(""),
        [only] => only.clone(),
        _ => {
            let (left, right) = leaves.split_at(leaves.len().div_ceil(2));
            node(&root(left), &root(right))
        }
    }
}

pub fn proof(leaves: &[String], index: usize) -> Vec<Step> {
    if leaves.len() < 2 {
        return Vec::new();
    }
    let (left, right) = leaves.split_at(leaves.len().div_ceil(2));
    match index.checked_sub(left.len()) {
        None => [proof(left, index), vec![Step::Right(root(right))]].concat(),
        Some(index) => [proof(right, index), vec![Step::Left(root(left))]].concat(),
    }
}

/// The root that a leaf and its proof lead to.
pub fn follow(leaf: String, proof: &[Step]) -> String {
    proof.iter().fold(leaf, |hash, step| match step {
        Step::Left(sibling) => node(sibling, &hash),
        Step::Right(sibling) => node(&hash, sibling),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_leaf_and_no_other_proves_its_way_to_the_root() {
        for count in 1..20 {
            let leaves: Vec<String> = (0..count).map(|number| leaf(&number.to_string(), "hash")).collect();
            for (index, own) in leaves.iter().enumerate() {
                assert_eq!(follow(own.clone(), &proof(&leaves, index)), root(&leaves));
                assert_ne!(follow(leaf(&index.to_string(), "other"), &proof(&leaves, index)), root(&leaves));
            }
        }
    }
}
