/* SPDX-License-Identifier: MIT */
/*
 * Debian has no kernel with 64 KiB pages, so this turns the configuration of its
 * arm64 one into that. What is built with it is for the compiler's checks alone.
 */
#undef CONFIG_ARM64_4K_PAGES
#undef CONFIG_ARM64_PAGE_SHIFT
#undef CONFIG_ARM64_CONT_PTE_SHIFT
#undef CONFIG_ARM64_CONT_PMD_SHIFT
#undef CONFIG_ARCH_FORCE_MAX_ORDER
#undef CONFIG_PGTABLE_LEVELS

#define CONFIG_ARM64_64K_PAGES 1
#define CONFIG_ARM64_PAGE_SHIFT 16
#define CONFIG_ARM64_CONT_PTE_SHIFT 5
#define CONFIG_ARM64_CONT_PMD_SHIFT 5
#define CONFIG_ARCH_FORCE_MAX_ORDER 14
#define CONFIG_PGTABLE_LEVELS 3
