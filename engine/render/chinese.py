"""Simplified Chinese. In the English, `{}` is kept as it is, and `{*}` is a phrase that is translated in turn."""

PAGE = {
    "Many questions about one picture, and a probability for every answer.": "一张图片，多个问题，每个答案都有概率。",
    "The answers appear here. Try an example, or bring a picture of your own.": "答案会显示在这里。试试示例，或上传自己的图片。",
    "Drop or paste pictures or a video": "拖入或粘贴图片、视频",
    "or click to choose": "也可以点击选择",
    "Choose…": "选择…",
    "Add another…": "再加一张…",
    "Camera": "相机",
    "video": "视频",
    "Remove {}": "移除 {}",
    "Task": "任务",
    "Optional: what you are checking": "可选：你要检查什么",
    "Questions": "问题",
    "A person is visible\nWhich app is open? [Maps | Mail | other: none of these]\n"
    "How cluttered is it? [clean < busy < crammed]": "画面中有人\n打开的是哪个应用？[地图 | 邮件 | 其他：以上都不是]\n"
    "画面有多乱？[整洁 < 较乱 < 很乱]",
    "One to a line. A statement is yes or no, [a | b] is a choice, [low < high] is a score.": (
        "每行一个。陈述句是判断题，[甲 | 乙] 是选择题，[低 < 高] 是评分题。"
    ),
    "Ctrl+Enter asks.": "按 Ctrl+Enter 提问。",
    "Uploads are removed after {} minutes.": "上传的文件 {} 分钟后删除。",
    "Also try the options in other orders (slower)": "同时尝试其他选项顺序（较慢）",
    "Ask": "提问",
    "Exact prompt": "完整提示词",
    "Result as JSON": "JSON 结果",
    "State editor": "状态编辑器",
    "State": "状态",
    "JSON or text, in place of the task. Cite each item once: `<image:1>` or `<video:2>`.": (
        "用 JSON 或文本代替任务。每个文件引用一次：`<image:1>` 或 `<video:2>`。"
    ),
    "Start from the task and pictures": "根据任务和图片生成",
    "As curl and Python": "curl 和 Python 代码",
    "Run either in the folder that holds the pictures. Click a picture's name to save it.": (
        "请在图片所在的文件夹中运行。点击图片名称即可保存。"
    ),
    "Phone screen": "手机屏幕",
    "Checkout": "结账页面",
    "Photo": "照片",
    "Chart": "图表",
}

RESULTS = {
    "yes": "是",
    "no": "否",
    ", ": "，",
    "close call": "难以判断",
    "score {} of {}": "得分 {}，满分 {}",
    "moved {} point between orders": "换序后变动 {} 个百分点",
    "moved {} points between orders": "换序后变动 {} 个百分点",
    "{} more": "另外 {} 项",
    "{} s": "{} 秒",
    "nothing reused": "未使用缓存",
    "reused {}": "已复用 {}",
    "{} picture": "{} 张图片",
    "{} pictures": "{} 张图片",
    "the state": "状态",
    "{} answer": "{} 个答案",
    "{} answers": "{} 个答案",
    "Each further question follows the same grey prefix.": "其余问题都接在同一段灰色前缀之后。",
    "The model saw {} scaled down from {} to {}, so small text may be lost. Crop it, or raise max_image_tokens.": (
        "{} 已从 {} 缩小到 {}，小字可能看不清。请裁剪图片，或调高 max_image_tokens。"
    ),
    "The model saw {} frames of {}, one every {} s, so short events may be missed. "
    "Trim it, or raise max_image_tokens.": "模型看了 {1} 的 {0} 帧，每 {2} 秒一帧，可能漏掉短暂的事件。"
    "请剪短视频，或调高 max_image_tokens。",
    "Could not download {} ({}). The answers come from {}, a small general model, and not from OneJev.": (
        "无法下载 {}（{}）。答案来自小型通用模型 {}，而不是 OneJev。"
    ),
    "{} puts only {} of its probability on the answer labels. "
    "It does not fit this prompt, so its answers may mean nothing.": "{} 只有 {} 的概率落在答案标签上。"
    "它不适合这种提示词，答案可能没有意义。",
    "The state comes from the state editor, so the task was not used. Empty the editor to use it.": (
        "状态来自状态编辑器，因此没有使用任务。清空编辑器即可使用任务。"
    ),
}

SHARING = {
    "Share": "分享",
    "Open JSON…": "打开 JSON…",
    "Copy": "复制",
    "Link": "链接",
    "Delete this link": "删除此链接",
    "Anyone who can open this page and has the link sees the pictures, questions and answers.": (
        "能打开本页面的人，凭此链接即可看到图片、问题和答案。"
    ),
    "To delete it from another browser, keep this private link.": "如需在其他浏览器中删除，请保存这个私密链接。",
    "This address works only on this machine. For others to open it, serve with --share or --host.": (
        "此地址只能在本机打开。要让别人打开，请用 --share 或 --host 启动。"
    ),
    "This machine's disk is temporary, so links end when it is reset. Download the result to keep it.": (
        "这台机器的磁盘是临时的，重置后链接就会失效。如需保留，请下载结果。"
    ),
    "A saved result from {}. Edit anything and ask again.": "这是 {} 给出的已保存结果。可以修改后重新提问。",
    "The link is deleted.": "链接已删除。",
    "There is no such link. It may have been deleted.": "没有这个链接，可能已被删除。",
    "Only whoever made this link can delete it.": "只有链接的创建者才能删除它。",
    "There is no result yet. Press Ask first.": "还没有结果。请先提问。",
    "Nothing was shared: {*}. Existing links still work, and you can download the result instead.": (
        "未能分享：{}。已有链接不受影响，你也可以改为下载结果。"
    ),
    "this server's links would pass their limit of {} MB": "本服务器的链接将超过 {} MB 的上限",
    "the server's disk is full": "服务器磁盘已满",
    "{} is not a result that the page saved. Use the JSON button above the answers to make one.": (
        "{} 不是本页面保存的结果。请用答案上方的 JSON 按钮生成。"
    ),
}

ERRORS = {
    "There is no question. Ask at least one.": "还没有问题。请至少提一个。",
    "Line {} of the questions, {}: {*}": "问题的第 {} 行 {}：{}",
    "{*}. To keep a bracket, | or < as plain text, put a backslash before it.": (
        "{}。如果方括号、| 或 < 只是普通文字，请在前面加反斜杠。"
    ),
    "option {} is empty": "第 {} 个选项是空的",
    "the options have no opening [": "选项缺少左括号 [",
    "the options have no closing ]": "选项缺少右括号 ]",
    "the options must end the line": "选项必须放在行末",
    "use | between choices or < between levels, not both": "选项之间用 |，等级之间用 <，不能混用",
    "the option {} is there twice.": "选项 {} 重复了。",
    "Cannot read {}: {*}.": "无法读取 {}：{}。",
    "it is empty": "文件是空的",
    "it is damaged or cut short ({})": "文件已损坏或不完整（{}）",
    "it is {*}, not {*}": "这是{}，不是{}",
    "it is damaged, or not {*}": "文件已损坏，或者不是{}",
    "a JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP or TIFF picture": " JPEG、PNG、WebP、HEIC、AVIF、GIF、BMP 或 TIFF 图片",
    "an MP4, MOV, WebM or MKV video": " MP4、MOV、WebM 或 MKV 视频",
    "a PDF": " PDF 文件",
    "a web page": "网页",
    "an SVG drawing": " SVG 图形",
    "it is {} pixels, over the limit of {} megapixels": "尺寸为 {}，超过 {} 百万像素的上限",
    "{} is larger than the limit of {} MB.": "{} 超过了 {} MB 的上限。",
    "The request has {} questions; the limit is {}.": "共有 {} 个问题，上限是 {} 个。",
    "The request has {} media items; the limit is {}.": "共有 {} 个图片或视频，上限是 {} 个。",
    "{} is not valid JSON at line {}, column {}: {}.": "{} 不是有效的 JSON，第 {} 行第 {} 列：{}。",
    "The state is not valid JSON at line {}, column {}: {}.": "状态不是有效的 JSON，第 {} 行第 {} 列：{}。",
    "The state never cites {}. Write {} where it belongs.": "状态没有引用 {}。请在合适的位置写上 {}。",
    "Uploads are removed after {} minutes, so {} is gone. Add it again.": "上传的文件 {} 分钟后删除，{} 已不存在。请重新添加。",
    "The server is busy: {} requests are waiting, which is the limit. Try again soon.": (
        "服务器繁忙：排队的请求已达 {} 个的上限。请稍后再试。"
    ),
    "You have {} requests waiting, which is the limit for one visitor.": "你已有 {} 个请求在排队，达到了每位访客的上限。",
    "The server is stopping.": "服务器正在停止。",
    "The server failed on request {}. Its log has the details.": "服务器处理请求 {} 时出错，详情见服务器日志。",
    "Out of memory on {}, even in the smallest batches. Lower max_image_tokens (now {}), send fewer pictures or less "
    "text, or load a smaller model.": "{} 内存不足。请调低 max_image_tokens（当前为 {}），减少图片或文字，或换用更小的模型。",
}

JOBS = {
    "Batch": "批量",
    "Timeline": "时间线",
    "Evaluate": "评估",
    "Run": "运行",
    "Cancel": "取消",
    "Starting…": "正在开始…",
    "{} left": "还需 {}",
    "Finished.": "已完成。",
    "Cancelled.": "已取消。",
    "Stopped.": "已中止。",
    "Pictures and videos": "图片和视频",
    "File": "文件",
    "Least certain": "最不确定",
    "Video": "视频",
    "Seconds between frames": "每隔几秒取一帧",
    "never": "从未成立",
    "Click a chart or a span to see that moment. The arrow keys then step.": "点击图表或时间段查看那一刻，再用方向键前后移动。",
    "Live: keep asking about the newest frame": "实时：不断对最新画面提问",
    "Labels": "标注",
    "Target accuracy, %": "目标准确率（%）",
    "Fit a calibration": "拟合校准参数",
    "Export rows for fine-tuning": "导出微调数据",
    "Labels are a spreadsheet with a file column and a column for each question, such as a corrected batch result, "
    "or OneJev's rows.": "标注可以是一张表格（一列 file，每个问题一列，例如改正过的批量结果），也可以是 OneJev 的行格式。",
    "Question": "问题",
    "All": "全部",
    "Accuracy": "准确率",
    "Log loss": "对数损失",
    "Calibration error": "校准误差",
    "Brier score": "Brier 分数",
    "Confidence": "置信度",
    "Reliability": "可靠性",
    "Worst mistakes": "最严重的错误",
    "There are none.": "没有。",
    "Labelled {}, answered {} at {}": "标注为 {}，模型答 {}（{}）",
    "In brackets: 95% intervals. Lower is better, except for accuracy.": "括号内是 95% 区间。除准确率外，越低越好。",
    "Dots on the line mean that the probabilities can be taken at their word.": "点落在虚线上，说明概率可信。",
    "On held-out pictures, the fit takes the log loss from {} to {} and the calibration error from {} to {}.": (
        "在留出的图片上，校准使对数损失从 {} 变为 {}，校准误差从 {} 变为 {}。"
    ),
    "For {} accuracy, accept answers with a confidence of {} or more. On held-out pictures that gives {} and leaves "
    "{} for a person to check.": "要达到 {} 的准确率，请采纳置信度不低于 {} 的答案。在留出的图片上准确率为 {}，剩下 {} 需要人工检查。",
    "That threshold holds with the fitted calibration.json in use.": "该阈值以使用拟合出的 calibration.json 为前提。",
    "Too few labels to rely on: {} on {*}. Read the intervals, and aim for {} or more on at least {} pictures.": (
        "标注太少，结果不可靠：{1}上只有 {0} 条。请留意区间，最好在至少 {3} 张图片上标注 {2} 条以上。"
    ),
    "These labels show no threshold that gives {} accuracy. Add labels, or lower the target.": (
        "根据这些标注，找不到能达到 {} 准确率的阈值。请增加标注或降低目标。"
    ),
    "On held-out pictures the threshold misses the target, so do not rely on it.": "该阈值在留出的图片上未达到目标，请勿依赖。",
    "On held-out pictures the fit brings no clear gain.": "在留出的图片上，校准没有明显改善。",
    "The temperature for {} was not fitted, since it has under {} labels.": "{} 的标注不足 {} 条，未拟合其温度。",
    "Skipped {*} with a probability or an expected level, which is no label. Write yes, no or an option.": (
        "已跳过 {}：其中是概率或期望等级，不是标注。请填写“是”“否”或选项。"
    ),
    "Took {*} with a choice as checked. In a batch result, empty those that nobody has checked.": (
        "{}的选项被视为已核对。在批量结果中，请清空没有核对过的。"
    ),
    "{} cell": "{} 个单元格",
    "{} cells": "{} 个单元格",
    "The labels of {} were left out. {*}": "未使用 {} 的标注。{}",
    "No label could be used. {*}": "没有可用的标注。{}",
    "{} is not among the pictures that you chose.": "你选择的图片中没有 {}。",
    "Row {} of {} has {} under {}. Write one of {}, or nothing.": "{1} 第 {0} 行的 {3} 列是 {2}。请填写 {4} 之一，或留空。",
    "This covers only the first {} of {} pictures.": "只包含 {1} 张图片中的前 {0} 张。",
    "{*} ({} more like this.)": "{}（还有 {} 条类似的。）",
    "There are no files. Choose some first.": "还没有文件。请先选择。",
    "There is no video. Choose one first.": "还没有视频。请先选择。",
    "There are no labels. Choose a file of them first.": "还没有标注。请先选择标注文件。",
}

CHINESE = PAGE | RESULTS | SHARING | JOBS | ERRORS
