//! Reading a file with a NetCDF library that is loaded when it is first needed.
//!
//! Couplet's libraries for models link none, since models bring their own, and most of a run's
//! processes never open a file. This reads what a weight file needs: the numbers and the attributes
//! of the root group.

use std::{
    ffi::{CStr, CString, OsStr, c_char, c_int, c_void},
    mem::ManuallyDrop,
    ops::Range,
    os::unix::ffi::OsStrExt,
    path::Path,
    sync::LazyLock,
};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};
use parking_lot::Mutex;

use crate::{
    cf::{
        attributes::{Attributes, Value},
        dataset::{Array, Dataset, Dimension, Storage},
    },
    element::DType,
    error::{Error, Result, refuse},
};

/// Names a library that is not where the system looks.
const VARIABLE: &str = "COUPLET_NETCDF";
/// The versions in the library's file name, from NetCDF 4.1 to a few beyond 4.9.
const VERSIONS: Range<u32> = 7..26;

const GLOBAL: c_int = -1;
const CHAR: c_int = 2;
const STRING: c_int = 12;
/// `NC_MAX_NAME`, and the zero byte.
type Name = [c_char; 257];

type Explain = unsafe extern "C" fn(c_int) -> *const c_char;

macro_rules! functions {
    ($($name:ident($($argument:ty),*);)*) => {
        /// As netcdf.h declares them. Each returns a status.
        struct Functions {
            $($name: unsafe extern "C" fn($($argument),*) -> c_int,)*
            nc_strerror: Explain,
        }

        impl Functions {
            /// The library is never closed.
            fn find(library: Library) -> Option<Self> {
                let library = ManuallyDrop::new(library);
                // SAFETY: the types are those of netcdf.h, and the code stays loaded.
                unsafe {
                    Some(Self {
                        $($name: *library.get(stringify!($name).as_bytes()).ok()?,)*
                        nc_strerror: *library.get(b"nc_strerror").ok()?,
                    })
                }
            }
        }
    };
}

functions! {
    nc_open(*const c_char, c_int, *mut c_int);
    nc_close(c_int);
    nc_inq_nvars(c_int, *mut c_int);
    nc_inq_varid(c_int, *const c_char, *mut c_int);
    nc_inq_var(c_int, c_int, *mut c_char, *mut c_int, *mut c_int, *mut c_int, *mut c_int);
    nc_inq_vardimid(c_int, c_int, *mut c_int);
    nc_inq_dim(c_int, c_int, *mut c_char, *mut usize);
    nc_inq_varnatts(c_int, c_int, *mut c_int);
    nc_inq_attname(c_int, c_int, c_int, *mut c_char);
    nc_inq_att(c_int, c_int, *const c_char, *mut c_int, *mut usize);
    nc_get_att(c_int, c_int, *const c_char, *mut c_void);
    nc_get_att_double(c_int, c_int, *const c_char, *mut f64);
    nc_free_string(usize, *mut *mut c_char);
    nc_get_vara(c_int, c_int, *const usize, *const usize, *mut c_void);
}

/// The library serves one call at a time.
static NETCDF: LazyLock<Result<Mutex<Functions>>> = LazyLock::new(|| load().map(Mutex::new));

fn load() -> Result<Functions> {
    let open = |name: &OsStr| {
        // SAFETY: loading NetCDF runs only its own initialisers, as linking it would.
        let library = unsafe { Library::open(Some(name), RTLD_NOW | RTLD_LOCAL) };
        Functions::find(library.ok()?)
    };
    if let Some(path) = std::env::var_os(VARIABLE).filter(|path| !path.is_empty()) {
        let refusal = || format!("{VARIABLE} is {path:?}, which cannot be loaded as NetCDF");
        return open(&path).ok_or_else(|| Error::invalid(refusal()));
    }
    // The model's own copy comes first, since two in one process would mix their symbols.
    let versions = VERSIONS
        .rev()
        .map(|version| format!("libnetcdf.so.{version}"));
    let mut names = ["libnetcdf.so".to_owned()].into_iter().chain(versions);
    let own = Functions::find(Library::this());
    match own.or_else(|| names.find_map(|name| open(name.as_ref()))) {
        Some(functions) => Ok(functions),
        None => refuse!(
            "reading it needs the NetCDF library, and no libnetcdf.so was found. Install it, or \
             set {VARIABLE} to its path"
        ),
    }
}

/// Calls a function of the library, with arguments that the caller has made fit.
macro_rules! call {
    ($name:ident($($argument:expr),*)) => {{
        let netcdf = NETCDF.as_ref().map_err(Error::clone)?.lock();
        // SAFETY: each pointer is null where NetCDF allows that, or to a string, or to room for as
        // many values as the library has just said there are. Its messages are static strings.
        unsafe {
            match (netcdf.$name)($($argument),*) {
                0 => Ok(()),
                status => Err(Error::invalid(
                    CStr::from_ptr((netcdf.nc_strerror)(status)).to_string_lossy().into_owned(),
                )),
            }
        }
    }};
}

fn text(bytes: &[c_char]) -> String {
    let bytes: &[u8] = bytemuck::cast_slice(bytes);
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into()
}

/// The element type of an `nc_type`, if that is a number.
fn dtype(code: c_int) -> Option<DType> {
    use DType::*;
    let codes = [
        (1, I8),
        (3, I16),
        (4, I32),
        (5, F32),
        (6, F64),
        (7, U8),
        (8, U16),
        (9, U32),
        (10, I64),
        (11, U64),
    ];
    codes
        .into_iter()
        .find_map(|(known, dtype)| (known == code).then_some(dtype))
}

/// The outer error says that there is no library, and the inner one is the library's.
pub(super) fn open(path: &Path, shown: String) -> Result<Result<Dataset, String>> {
    NETCDF.as_ref().map_err(Error::clone)?;
    let dataset = LoadedFile::open(path).and_then(|file| {
        let (arrays, attributes) = file.contents()?;
        Ok(Dataset::new(shown, arrays, attributes, Box::new(file)))
    });
    Ok(dataset.map_err(|error| error.to_string()))
}

/// An open file, by NetCDF's number for it.
struct LoadedFile(c_int);

impl LoadedFile {
    fn open(path: &Path) -> Result<Self> {
        let (path, mut file) = (
            CString::new(path.as_os_str().as_bytes()).unwrap_or_default(),
            0,
        );
        call!(nc_open(path.as_ptr(), 0, &mut file))?;
        Ok(Self(file))
    }

    /// Its arrays, and its global attributes.
    fn contents(&self) -> Result<(Vec<Array>, Attributes)> {
        let mut count = 0;
        call!(nc_inq_nvars(self.0, &mut count))?;
        let arrays = (0..count).map(|variable| self.array(variable));
        Ok((arrays.collect::<Result<_>>()?, self.attributes(GLOBAL)?))
    }

    fn array(&self, variable: c_int) -> Result<Array> {
        let (mut name, mut code, mut rank, none): (Name, _, _, _) =
            ([0; _], 0, 0, std::ptr::null_mut());
        call!(nc_inq_var(
            self.0,
            variable,
            name.as_mut_ptr(),
            &mut code,
            &mut rank,
            none,
            none
        ))?;
        let mut dimensions = vec![0; rank as usize];
        call!(nc_inq_vardimid(self.0, variable, dimensions.as_mut_ptr()))?;
        let dimension = |dimension| {
            let (mut name, mut len): (Name, _) = ([0; _], 0);
            call!(nc_inq_dim(self.0, dimension, name.as_mut_ptr(), &mut len))?;
            Ok(Dimension::fixed(&text(&name), len))
        };
        Ok(Array {
            path: text(&name),
            dimensions: dimensions
                .into_iter()
                .map(dimension)
                .collect::<Result<_>>()?,
            dtype: dtype(code),
            attributes: self.attributes(variable)?,
        })
    }

    fn attributes(&self, variable: c_int) -> Result<Attributes> {
        let (mut count, mut all) = (0, Vec::new());
        call!(nc_inq_varnatts(self.0, variable, &mut count))?;
        for number in 0..count {
            let (mut name, mut code, mut len): (Name, _, _) = ([0; _], 0, 0);
            call!(nc_inq_attname(self.0, variable, number, name.as_mut_ptr()))?;
            call!(nc_inq_att(
                self.0,
                variable,
                name.as_ptr(),
                &mut code,
                &mut len
            ))?;
            let value = match (code, dtype(code)) {
                (_, Some(dtype)) => {
                    let mut numbers = vec![0.0; len];
                    call!(nc_get_att_double(
                        self.0,
                        variable,
                        name.as_ptr(),
                        numbers.as_mut_ptr()
                    ))?;
                    Value::Numbers(dtype, numbers)
                }
                (CHAR, _) => {
                    let mut bytes: Vec<c_char> = vec![0; len];
                    call!(nc_get_att(
                        self.0,
                        variable,
                        name.as_ptr(),
                        bytes.as_mut_ptr().cast()
                    ))?;
                    Value::Text(text(&bytes))
                }
                (STRING, _) => {
                    let mut starts: Vec<*mut c_char> = vec![std::ptr::null_mut(); len];
                    call!(nc_get_att(
                        self.0,
                        variable,
                        name.as_ptr(),
                        starts.as_mut_ptr().cast()
                    ))?;
                    let present = starts.iter().filter(|start| !start.is_null());
                    // SAFETY: NetCDF has just made these strings, and they are freed only below.
                    let lines =
                        present.map(|&start| unsafe { CStr::from_ptr(start) }.to_string_lossy());
                    let joined = Vec::from_iter(lines).join("\n");
                    call!(nc_free_string(len, starts.as_mut_ptr()))?;
                    Value::Text(joined)
                }
                _ => continue,
            };
            all.push((text(&name), value));
        }
        Ok(all.into_iter().collect())
    }

    fn close(&self) -> Result<()> {
        call!(nc_close(self.0))
    }
}

impl Storage for LoadedFile {
    fn read(&self, array: &Array, part: &[Range<usize>], out: &mut [u8]) -> Result<()> {
        let (name, mut variable) = (CString::new(&*array.path).unwrap_or_default(), 0);
        call!(nc_inq_varid(self.0, name.as_ptr(), &mut variable))?;
        let (starts, counts): (Vec<_>, Vec<_>) = part.iter().map(|it| (it.start, it.len())).unzip();
        // The library writes as much as the file's own type and rank make of this.
        let stored = self.array(variable)?;
        let bytes = stored.dtype.map(|it| {
            counts
                .iter()
                .fold(it.size(), |n, &len| n.saturating_mul(len))
        });
        if bytes != Some(out.len()) || part.len() != stored.dimensions.len() {
            refuse!("it holds no numbers of that type and shape");
        }
        call!(nc_get_vara(
            self.0,
            variable,
            starts.as_ptr(),
            counts.as_ptr(),
            out.as_mut_ptr().cast()
        ))
    }
}

impl Drop for LoadedFile {
    fn drop(&mut self) {
        // Nothing was written, so nothing can be lost.
        let _ = self.close();
    }
}

#[cfg(all(test, feature = "netcdf"))]
mod tests {
    use super::*;

    #[test]
    fn a_loaded_library_reads_a_weight_file_as_the_linked_one_does() {
        let root = Path::new(env!("CARGO_MANIFEST_DIR"));
        let path = root.join("../tests/components/released-1/weights.nc");
        let (ours, linked) = (
            open(&path, "w".into()).unwrap().unwrap(),
            Dataset::open(&path).unwrap(),
        );
        assert_eq!(ours.attributes.text("conventions"), Some("SCRIP"));
        assert_eq!(
            (&ours.attributes, ours.arrays.len()),
            (&linked.attributes, linked.arrays.len())
        );
        for (a, b) in ours.arrays.iter().zip(&linked.arrays) {
            assert_eq!(
                (&a.path, &a.dimensions, a.dtype, &a.attributes),
                (&b.path, &b.dimensions, b.dtype, &b.attributes)
            );
            assert_eq!(ours.values(a).unwrap(), linked.values(b).unwrap());
        }
        let refusal = open(&root.join("Cargo.toml"), "c".into())
            .unwrap()
            .err()
            .unwrap();
        assert!(refusal.contains("Unknown file format"), "{refusal}");
    }
}
