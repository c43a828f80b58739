! Some models' CMake files find OASIS's other libraries by looking for the files of these modules.

module mct_mod
end module

module m_mpout
end module

module remap_bicubic_reduced
end module

module remap_conservative
end module
