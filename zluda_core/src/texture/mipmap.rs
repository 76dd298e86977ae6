use super::array::{Array, Backing, Shape};
use crate::context::Context;
use crate::handle::object;
use crate::{Error, Handle, Object, Result};
use backend_api::{ImageLayout, Memory};
use std::sync::Arc;

pub struct MipmappedArray {
    handle: Handle,
    /// At least one.
    pub(super) levels: Vec<Arc<Array>>,
}
object!(MipmappedArray, INVALID_HANDLE);

impl MipmappedArray {
    /// The count of levels is cut to what the shape can have.
    pub fn create(context: Arc<Context>, shape: Shape, levels: u32) -> Result<Arc<Self>> {
        let levels = Array::create_parts(context.clone(), &Self::shapes(shape, levels)?)?;
        Self::of_levels(&context, levels)
    }

    /// One in a graphics API's memory, of which `map` gives that many bytes.
    pub(crate) fn external(
        context: Arc<Context>,
        shape: Shape,
        levels: u32,
        layout: ImageLayout,
        map: impl FnOnce(u64) -> Result<Box<dyn Memory>>,
    ) -> Result<Arc<Self>> {
        let shapes = Self::shapes(shape, levels)?;
        Self::of_levels(
            &context,
            Array::external_parts(context.clone(), &shapes, layout, map)?,
        )
    }

    fn shapes(shape: Shape, levels: u32) -> Result<Vec<Shape>> {
        shape.check()?;
        let [width, height, depth] = shape.size();
        let longest = width
            .max(height)
            .max(if shape.has_layers() { 1 } else { depth });
        let shrink = |level: u32| {
            let halved = |side: usize| (side >> level).max(side.min(1));
            let mut smaller = shape.0;
            (smaller.Width, smaller.Height) = (halved(smaller.Width), halved(smaller.Height));
            if !shape.has_layers() {
                smaller.Depth = halved(smaller.Depth);
            }
            Shape(smaller)
        };
        Ok((0..levels.clamp(1, longest.ilog2() + 1))
            .map(shrink)
            .collect())
    }

    fn of_levels(context: &Context, levels: Vec<Arc<Array>>) -> Result<Arc<Self>> {
        let mipmap = Self::table().insert(|handle| Self { handle, levels })?;
        context.own_with(mipmap.handle, |handle| {
            let ended = Self::table().remove(handle);
            ended
                .iter()
                .flat_map(|mipmap| &mipmap.levels)
                .for_each(|level| Array::end(level.handle()));
        });
        Ok(mipmap)
    }

    pub fn backing(&self) -> &Arc<Backing> {
        &self.levels[0].backing
    }

    pub fn level(&self, level: u32) -> Result<&Arc<Array>> {
        self.levels.get(level as usize).ok_or(Error::INVALID_VALUE)
    }

    pub fn destroy(&self) -> Result {
        self.backing().destroy(self.handle)
    }
}
