# Builds the kernels of two small plans offline, to check them. Installing and running mdlite never need this.
#
#     cmake -S . -B build/kernels && cmake --build build/kernels
#
# On a Mac, Apple's compiler builds the Metal spellings. Elsewhere, clang 14 or later builds the CUDA, HIP and Metal
# spellings for the lane emulator in tests/stand_ins/emulator, and checks Metal's address spaces.
cmake_minimum_required(VERSION 3.18)
set(CMAKE_CXX_COMPILER clang++ CACHE STRING "Only clang has address spaces")
project(mdlite_kernels CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter) # one that has mdlite's dependencies
set(emulator ${PROJECT_SOURCE_DIR}/tests/stand_ins/emulator)
set(written ${PROJECT_BINARY_DIR}/sources)

# Most of a kernel's text is printed from Python, so a change there configures the build again.
file(GLOB_RECURSE inputs CONFIGURE_DEPENDS kernels/*.[ch] mdlite/*.py)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
file(REMOVE_RECURSE ${written})
execute_process(
    COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR} ${Python_EXECUTABLE} -m gpu_apis.plans ${written}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}/tests
    RESULT_VARIABLE failed)
if(failed)
    message(FATAL_ERROR "${Python_EXECUTABLE} could not write the kernels. Name another with -DPython_EXECUTABLE.")
endif()

file(GLOB metal_sources ${written}/*/*.metal)
foreach(source IN LISTS metal_sources)
    if(APPLE)
        set(output ${source}.air)
        set(command xcrun -sdk macosx metal -std=macos-metal2.4 -fno-fast-math -c ${source} -o ${output})
    else()
        set(output ${source}.checked)
        set(command
            ${CMAKE_CXX_COMPILER} -x cl -cl-std=clc++2021 -cl-no-stdinc -Wno-unknown-attributes -fsyntax-only
            -Xclang -cl-ext=-all,+__opencl_c_generic_address_space -I${emulator} ${source}
            COMMAND ${CMAKE_COMMAND} -E touch ${output})
    endif()
    add_custom_command(OUTPUT ${output} COMMAND ${command} DEPENDS ${source} VERBATIM)
    list(APPEND metal_outputs ${output})
endforeach()
add_custom_target(metal ALL DEPENDS ${metal_outputs})

if(NOT APPLE)
    add_compile_options(-std=c++14 -ffp-contract=off -fno-strict-aliasing -fno-math-errno)
    add_library(lanes SHARED ${emulator}/lanes.cpp)
    foreach(dialect cuda hip_32 hip_64 metal_32 metal_64 metal_basic)
        file(GLOB sources ${written}/${dialect}/*.cpp)
        add_library(${dialect} OBJECT ${sources})
        target_include_directories(${dialect} PRIVATE ${emulator})
        target_compile_options(${dialect} PRIVATE -Werror=double-promotion -Wno-unknown-attributes)
    endforeach()
    target_compile_options(cuda PRIVATE -include cuda_builtins.h)
    target_compile_options(hip_32 PRIVATE -include hip_builtins.h)
    target_compile_options(hip_64 PRIVATE -include hip_builtins.h)
    target_compile_definitions(metal_basic PRIVATE WITHOUT_SIMD_FUNCTIONS)
endif()
