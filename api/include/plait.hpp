/* Plait for C++17: a thin layer on <plait.h>. See the manual's page on C++. */
#ifndef PLAIT_HPP
#define PLAIT_HPP

#include <plait/cxx/job.hpp>
#include <plait/cxx/lock.hpp>
#include <plait/cxx/map.hpp>
#include <plait/cxx/task.hpp>
#include <plait/cxx/work.hpp>

#endif
