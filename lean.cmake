# Shortens the compile of llama-cpp-python. Name this file, by its whole path, in the environment
# variable CMAKE_TOOLCHAIN_FILE: CMake then reads it before the project. See docs/first-scan.md.

# loopscan never loads these: llama.cpp's tools with their HTTP library, and mtmd for pictures and
# sound. The binding forces the first on in CMake's cache, which a plain variable hides.
set(LLAMA_BUILD_COMMON OFF)
set(LLAVA_BUILD OFF)

# The arithmetic is in ggml, which stays fully optimised. Most of libllama only loads a model or
# lays out its graph, and is optimised less, but for the files that work on every token.
function(loopscan_optimise_less)
    if(MSVC OR NOT TARGET llama)
        return()
    endif()
    target_compile_options(llama PRIVATE -O1)
    get_target_property(folder llama SOURCE_DIR)
    foreach(name llama-batch llama-context llama-graph llama-kv-cache llama-vocab unicode)
        set_property(SOURCE "${folder}/${name}.cpp" TARGET_DIRECTORY llama
            APPEND PROPERTY COMPILE_OPTIONS -O3)
    endforeach()
endfunction()

# GCC 12 takes the stores that configure Intel's matrix unit for dead ones. See convert/amx.py.
function(loopscan_keep_amx)
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND TARGET ggml-cpu)
        get_target_property(folder ggml-cpu SOURCE_DIR)
        set_property(SOURCE "${folder}/ggml-cpu/amx/mmq.cpp" TARGET_DIRECTORY ggml-cpu
            APPEND PROPERTY COMPILE_OPTIONS -fno-tree-dse -fno-dse)
    endif()
endfunction()

cmake_language(DEFER CALL loopscan_optimise_less)
cmake_language(DEFER CALL loopscan_keep_amx)
