//! Grids in the form in which a run shares them. A mesh is packed apart, so that grids that differ
//! only in their masks, levels or angles have one copy of it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Axis, CellLayout, Content, Grid, Hashes, Mesh, mesh::GridPart};
use crate::{
    error::Result,
    flat::{Packer, Unpacker},
};

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "there is one for each grid")]
enum PackedLayout {
    Axes([Axis; 2]),
    Mesh(u64),
}

impl Grid {
    /// What a run keeps it under: a hash of its content.
    pub(crate) fn key(&self) -> u64 {
        *self.0.hashes.key.get_or_init(|| {
            let mut packer = Packer::default();
            self.pack(&mut packer);
            packer.key("grid")
        })
    }

    /// Takes it apart, but for its mesh.
    pub(crate) fn pack(&self, packer: &mut Packer) {
        let Content {
            angles,
            mask,
            part,
            levels,
            ..
        } = &*self.0;
        let columns = match &self.0.columns {
            CellLayout::Axes(axes) => PackedLayout::Axes(axes.clone()),
            CellLayout::Mesh(mesh) => PackedLayout::Mesh(mesh.key()),
        };
        packer.value(&(
            columns,
            levels,
            [angles.is_some(), mask.is_some(), part.is_some()],
        ));
        angles.iter().for_each(|angles| packer.array(angles));
        mask.iter().for_each(|mask| packer.array(mask));
        part.iter().for_each(|part| part.pack(packer));
    }

    /// `mesh` gives the mesh with a key.
    pub(crate) fn unpack(
        key: u64,
        packed: &mut impl Unpacker,
        mesh: impl FnOnce(u64) -> Result<Arc<Mesh>>,
    ) -> Result<Self> {
        let (columns, levels, [angles, mask, part]): (_, _, [bool; 3]) = packed.value()?;
        Ok(Self(Arc::new(Content {
            columns: match columns {
                PackedLayout::Axes(axes) => CellLayout::Axes(axes),
                PackedLayout::Mesh(key) => CellLayout::Mesh(mesh(key)?),
            },
            levels,
            angles: angles.then(|| packed.array()).transpose()?,
            mask: mask.then(|| packed.array()).transpose()?,
            part: part
                .then(|| GridPart::unpack(packed).map(Arc::new))
                .transpose()?,
            hashes: Hashes {
                key: key.into(),
                ..Hashes::default()
            },
        })))
    }
}
